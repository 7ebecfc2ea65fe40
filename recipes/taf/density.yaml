description: Hues between six density peaks of the dominant hand's speed.
base: taf/hue
streams:
  pose:
    view: {keyframes: density, count: 6}
