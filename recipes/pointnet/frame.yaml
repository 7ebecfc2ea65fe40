description: PointNet on single depth frames or still images.
streams:
  depth:
    view: {name: clouds, points: 512, resample: true, camera: kinect_v2}
    backbone: pointnet
classifier: {hidden: [256, 128], batch_norm: true, dropout: 0.3}
objective: frame
sampling: {frames: null, max_frames: 8, pick: random}
train: {epochs: 50, batch_size: 32, optimizer: adam, lr: 1.0e-4, schedule: constant}
