description: The default depth and pose streams, fused by scores. Predicts from either alone too.
base: [pose/default, depth/default]
streams:
  pose: {head: pool}
  depth: {frames: 16}
  motion: {frames: 16}
sampling: {frames: 32, jitter: 0, mirror: 0}
