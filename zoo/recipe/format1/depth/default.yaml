description: A light PointNet on points drawn to what moves, and a CNN on motion, fused by scores.
streams:
  depth:
    view: {name: clouds, points: 96, focus: 0.5, resample: true, affine: 0.15}
    backbone: {name: pointnet, widths: [32, 64, 128], transforms: false}
  motion:
    view: {name: motion, modality: depth, size: 48, affine: 0.15}
    backbone: {name: convnet, blocks: 3, convs: 1, filters: 16}
    neck: {name: grid, grid: 3, channels: 32, width: 128}
fusion: scores
head: tcn
dropout: 0.1
objective: {name: clip, smoothing: 0.1}
sampling: {frames: 16, jitter: 1, trim: 0.12, warp: 0.6}
train: {steps: 2000, batch_size: 16, lr: 0.003, weight_decay: 0.05, keep: last}
