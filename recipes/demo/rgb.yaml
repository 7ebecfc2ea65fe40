description: A small CNN on RGB that needs no download, for `zoo demo`.
base: demo/depth
streams:
  depth: null
  rgb:
    view: {name: frames, size: 48, fit: crop, affine: 0.08, colour: 0.4}
    backbone: {name: convnet, blocks: 3, convs: 1, filters: 16}
    neck: {name: grid, channels: 16, width: 64}
