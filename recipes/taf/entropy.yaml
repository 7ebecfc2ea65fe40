description: Hues between six density peaks of image entropy. Needs RGB.
base: taf/hue
streams:
  pose:
    view: {keyframes: entropy, count: 6}
