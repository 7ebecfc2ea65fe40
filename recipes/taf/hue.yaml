description: Joint heatmaps in three hues, and a small CNN.
streams:
  pose:
    view: {name: taf, colouring: hue, channels: 3, flip: 0.5}
    backbone: {name: convnet, blocks: 2, convs: 2, filters: 128, dropout: 0.25}
sampling: {frames: null, max_frames: 128}
train: {epochs: 100, batch_size: 32, optimizer: adam, lr: 0.001, schedule: constant}
