description: A small CNN on depth frames, reduced to what changes, then a BLSTM with attention.
base: rgb/default
streams:
  rgb: null
  depth:
    view: {name: frames, modality: depth, size: 64, fit: motion, affine: 0.12}
    backbone: {name: convnet, blocks: 3, convs: 1, filters: 24}
    neck: {name: change, channels: 32}
sampling: {mirror: 0}
