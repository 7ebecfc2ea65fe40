description: Hues between the five slowest moments of the hands.
base: taf/hue
streams:
  pose:
    view: {keyframes: speed, count: 5}
