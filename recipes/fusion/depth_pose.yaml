description: The default depth and pose streams, fused by scores. Predicts from either alone too.
base: [pose/default, depth/default]
streams:
  pose: {head: {name: pool, pool: max}}
  depth: {frames: 16}
  motion: {frames: 16}
fusion: {pose: 3}
sampling: {frames: 20, jitter: 0, mirror: 0}
