description: Trains the frame model, then an LSTM on its frozen features.
base: pointnet/frame
streams:
  depth:
    view: {resample: false}
    backbone: {frozen: true}
head: {name: lstm, hidden: 256}
classifier: {hidden: [2048, 1024], batch_norm: false, dropout: 0.2}
objective: clip
sampling: {max_frames: 30, blend: true}
train: {cache_density: 8}
stages:
  - streams:
      depth:
        view: {resample: true}
        backbone: {frozen: false}
    head: pool
    classifier: {hidden: [256, 128], batch_norm: true, dropout: 0.3}
    objective: frame
    sampling: {max_frames: 8, blend: false}
