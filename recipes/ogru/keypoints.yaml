description: The minimal GRU on each frame's x and y coordinates.
streams:
  pose:
    view: {name: keypoints, joints: whole_body, features: [position], axes: 2, centre_crop: 0.4}
    backbone: flatten
head: {name: minimal_gru, hidden: 128}
sampling: {frames: 45, mirror: 0.5}
train: {epochs: 100, batch_size: 32, optimizer: adam, lr: 0.001, schedule: constant}
