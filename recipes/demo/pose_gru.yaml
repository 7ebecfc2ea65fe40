description: A GRU straight on the keypoints, for `zoo demo`.
base: demo/pose
streams:
  pose: {backbone: flatten}
head: {name: gru, hidden: 64, pool: attention}
