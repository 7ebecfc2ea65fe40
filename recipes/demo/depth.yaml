description: A small CNN on depth frames, for `zoo demo`.
streams:
  depth:
    view: {name: frames, modality: depth, size: 48, fit: crop, affine: 0.08}
    backbone: {name: convnet, blocks: 3, convs: 1, filters: 16}
    neck: {name: grid, channels: 16, width: 64}
head: {name: lstm, hidden: 64, pool: attention}
sampling: {frames: 8, jitter: 1, trim: 0.1}
train: {steps: 200, batch_size: 16, lr: 0.003}
