description: Frozen DINOv2 on the signer and on the moving hand, fused by scores. Needs no pose.
streams:
  rgb:
    view: {name: frames, size: 126, fit: motion}
    backbone: {name: timm, model: vit_small_patch14_dinov2.lvd142m, train_last: 0}
    neck: grid
  hand:
    view: {name: active_hand, size: 84}
    backbone: {name: timm, model: vit_small_patch14_dinov2.lvd142m, train_last: 0}
    neck: {name: grid, grid: 2, channels: 96, width: 128, subtract: false}
fusion: scores
head: {name: tcn, pool: attention}
dropout: 0.2
objective: {name: clip, smoothing: 0.1}
sampling: {frames: 12, jitter: 1, trim: 0.12, warp: 0.6, mirror: 0.5}
train: {steps: 700, lr: 0.002, weight_decay: 0.05, keep: last, cache_density: 1.25}
