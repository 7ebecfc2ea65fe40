description: pose/default and a close-up of the leading hand, fused by scores. Predicts from pose alone too.
base: [rgb/hands, pose/default]
streams:
  hand: {frames: 16, head: {name: tcn, pool: max}}
  other_hand: null
  place: null
fusion: {pose: 3, needs_all: false}
sampling: {jitter: 0}
