description: As stmap/normalised, with standard scores in place of min-max scaling.
base: stmap/normalised
streams:
  pose:
    view: {scaling: standardised}
