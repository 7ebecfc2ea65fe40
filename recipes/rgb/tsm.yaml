description: A ResNet-18 with temporal shift, all of it training on augmented frames. For a GPU.
streams:
  rgb:
    view: {name: frames, size: 224, fit: motion, affine: 0.15, colour: 0.3}
    backbone: {name: timm, model: resnet18.a1_in1k, shift: 0.125}
head: {name: pool, pool: attention}
dropout: 0.2
objective: {name: clip, smoothing: 0.1}
sampling: {frames: 16, jitter: 1, trim: 0.12, warp: 0.6, mirror: 0.5}
train: {steps: 3000, batch_size: 8, lr: 0.0005, weight_decay: 0.05, keep: last}
