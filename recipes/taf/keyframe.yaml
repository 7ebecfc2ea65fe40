description: taf/density, with the hand masks at each keyframe.
base: taf/density
streams:
  pose:
    view: {static: keyframe}
