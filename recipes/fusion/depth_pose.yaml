description: depth/default and pose/quick, fused by scores. Predicts from either alone too.
base: [pose/quick, depth/default]
streams:
  pose: {head: {name: pool, pool: max}}
  depth: {frames: 16}
  motion: {frames: 16}
fusion: {pose: 3}
sampling: {frames: 20, jitter: 0, mirror: 0}
