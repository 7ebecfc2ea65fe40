description: The default RGB and pose streams, joined frame by frame.
base: [rgb/default, pose/default]
sampling: {frames: 16}
train: {steps: 1000}
