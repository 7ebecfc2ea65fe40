description: pose/default with a short schedule, for `zoo demo`.
base: pose/default
sampling: {frames: 16}
train: {steps: 150, batch_size: 16}
