description: The default keypoint features and training, read by a bidirectional minimal GRU.
base: pose/default
streams:
  pose: {backbone: flatten}
head: {name: minimal_gru, hidden: 128, bidirectional: true, pool: attention}
