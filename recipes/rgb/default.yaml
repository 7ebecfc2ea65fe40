description: A frozen ResNet-18, reduced to what changes in the clip, then a BLSTM with attention.
streams:
  rgb:
    view: {name: frames, size: 160, fit: motion}
    backbone: {name: timm, model: resnet18.a1_in1k, train_last: 0}
    neck: change
head: {name: lstm, hidden: 128, bidirectional: true, pool: attention}
dropout: 0.2
objective: {name: clip, smoothing: 0.1}
sampling: {frames: 16, jitter: 1, trim: 0.12, warp: 0.6, mirror: 0.5}
train: {steps: 660, lr: 0.002, weight_decay: 0.05, keep: last}
