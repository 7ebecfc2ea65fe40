description: The PoTion baseline, with three colour channels.
base: taf/hue
streams:
  pose:
    view: {colouring: potion}
