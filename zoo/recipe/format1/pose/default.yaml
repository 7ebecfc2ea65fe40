description: Convolution-transformer on the arms and hands. Start here.
streams:
  pose:
    view: {name: keypoints, affine: 0.2, drop_hand: 0.3, drop_span: 0.2}
    backbone: conv_transformer
head: pool
dropout: 0.1
objective: {name: clip, smoothing: 0.1}
sampling: {frames: 32, trim: 0.12, warp: 0.6, mirror: 0.5}
train: {steps: 1600, lr: 0.003, weight_decay: 0.05, keep: last}
