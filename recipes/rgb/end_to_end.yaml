description: As rgb/default, with the whole ResNet training on augmented frames. Best on a GPU.
base: rgb/default
streams:
  rgb:
    view: {affine: 0.15, colour: 0.3}
    backbone: {train_last: null}
train: {batch_size: 8, lr: 0.0005, steps: 1500}
