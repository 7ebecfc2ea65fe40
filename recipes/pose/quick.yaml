description: Convolution-transformer on the arms and hands, in half the time. For a few dozen signs.
streams:
  pose:
    view:
      name: keypoints
      features: [position, centred, shape, bones, motion, heading, present]
      right_handed: true
      affine: 0.2
      drift: 0.12
      twist: 0.15
      drop_hand: 0.3
      drop_span: 0.2
    backbone: {name: conv_transformer, kernel: 7}
head: {name: pool, pool: max}
dropout: 0.1
objective: {name: clip, smoothing: 0.1}
sampling: {frames: 20, trim: 0.15, rest: 0.2, warp: 0.6, mirror: 0.5}
train: {steps: 500, batch_size: 64, optimizer: muon, lr: 0.003, weight_decay: 0.5, keep: last}
