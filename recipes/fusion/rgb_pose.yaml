description: The default RGB and pose streams, fused by scores. Predicts from either alone too.
base: [rgb/default, pose/default]
streams:
  rgb: {frames: 12, head: {name: tcn, pool: attention}}
  hand: {frames: 12, head: {name: tcn, pool: attention}}
fusion: {pose: 3}
sampling: {jitter: 0}
