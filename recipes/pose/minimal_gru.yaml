description: The keypoint features of pose/quick, read by a bidirectional minimal GRU.
base: pose/quick
streams:
  pose: {backbone: flatten}
head: {name: minimal_gru, hidden: 128, bidirectional: true, pool: attention}
train: {steps: 1600, batch_size: 32, optimizer: adamw, weight_decay: 0.05}
