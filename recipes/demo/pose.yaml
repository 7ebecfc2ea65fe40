description: pose/quick with a short schedule, for `zoo demo`.
base: pose/quick
sampling: {frames: 16}
train: {steps: 150, batch_size: 16}
