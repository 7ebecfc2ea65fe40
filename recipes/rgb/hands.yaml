description: Frozen DINOv2 on a close-up of each hand, and where those were cut. Pose guides the crops.
streams:
  hand:
    view: hand
    backbone: {name: timm, model: vit_small_patch14_dinov2.lvd142m, train_last: 0}
    neck: {name: grid, grid: 2, channels: 64, width: 128, subtract: false, drop_places: 0.5}
  other_hand:
    view: {name: hand, which: other, size: 70}
    backbone: {name: timm, model: vit_small_patch14_dinov2.lvd142m, train_last: 0}
    neck: {name: grid, grid: 2, channels: 64, width: 128, subtract: false, drop_places: 0.5}
  # A close-up cannot show its own place or movement. This stream sees one point for each hand.
  place:
    view:
      name: keypoints
      joints: palms
      axes: 2
      features: [position, centred, motion, heading, present]
      right_handed: true
      affine: 0.1
      drift: 0.06
    backbone: flatten
fusion: {name: scores, needs_all: true}
head: {name: tcn, pool: max}
dropout: 0.1
classifier: {cosine: 16}
objective: {name: pretrain, reverse: 0.15, contrast: 0}
sampling: {frames: 16, jitter: 1, trim: 0.15, warp: 0.6}
train: {steps: 700, optimizer: muon, lr: 0.004, warmup: 0.03, weight_decay: 0.1, keep: last}
