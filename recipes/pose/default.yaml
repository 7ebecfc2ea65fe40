description: Convolution-transformer on the arms and hands. Start here.
streams:
  pose:
    view:
      name: keypoints
      features: [position, centred, scaled_shape, bones, motion, heading, contact, present]
      right_handed: true
      affine: 0.2
      drift: 0.12
      twist: 0.25
      bend: 0.1
      drop_hand: 0.3
      drop_span: 0.2
      drop_low: 0.3
    backbone: {name: conv_transformer, kernel: 7}
head: {name: pool, pool: max}
dropout: 0.1
classifier: {cosine: 16}
# Reversed clips count as other signs, so that the direction of a movement must be learnt.
objective: {name: pretrain, reverse: 0.15, contrast: 0}
sampling: {frames: 20, trim: 0.15, rest: 0.2, warp: 0.6, mirror: 0.5}
train:
  steps: 1000
  batch_size: 64
  optimizer: muon
  lr: 0.005
  warmup: 0.01
  weight_decay: 0.1
  keep: last
