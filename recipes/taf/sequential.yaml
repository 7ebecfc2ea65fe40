description: One accumulation for each stretch between keyframes.
base: taf/density
streams:
  pose:
    view: {sequential: true, count: 4}
