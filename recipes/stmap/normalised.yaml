description: A ResNet on min-max scaled keypoint maps, with frame skipping and noise.
streams:
  pose:
    view: {name: stmap, scaling: normalised, skip: 5, noise: 0.02}
    backbone: {name: timm, model: resnet18.a1_in1k}
sampling: {frames: null}
train: {epochs: 120, batch_size: 32, optimizer: adam, lr: 2.0e-5, schedule: constant}
