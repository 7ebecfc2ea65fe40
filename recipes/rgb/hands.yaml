description: As rgb/default, with the signer and both hands cropped by pose.
base: rgb/default
streams:
  rgb:
    view: {fit: signer}
  hand:
    view: {name: hands, size: 70}
    neck: {grid: 4, channels: 48}
