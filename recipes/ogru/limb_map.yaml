description: The minimal GRU on limb maps.
base: ogru/keypoints
streams:
  pose:
    view: {name: limb_map, centre_crop: 0.4}
