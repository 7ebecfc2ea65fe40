description: Five frames of hand masks around each of four keyframes. The paper's best.
base: taf/density
streams:
  pose:
    view: {static: keyshot, count: 4}
