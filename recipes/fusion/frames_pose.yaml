description: rgb/default and pose/quick, fused by scores. For a pose in metres, which cannot guide crops.
base: [rgb/default, pose/quick]
streams:
  rgb: {frames: 12, head: {name: tcn, pool: attention}}
  hand: {frames: 12, head: {name: tcn, pool: attention}}
fusion: {pose: 3}
sampling: {jitter: 0}
