description: The minimal GRU on part affinity fields.
base: ogru/keypoints
streams:
  pose:
    view: {name: paf, centre_crop: 0.4}
