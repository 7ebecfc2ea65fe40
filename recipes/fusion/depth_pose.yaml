description: The default depth and pose streams, joined frame by frame.
base: [depth/default, pose/default]
sampling: {frames: 16}
train: {steps: 1000}
