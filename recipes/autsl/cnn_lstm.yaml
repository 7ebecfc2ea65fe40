description: VGG16 and an LSTM, on RGB.
streams:
  rgb:
    view: {name: frames, size: 256}
    backbone: {name: timm, model: vgg16.tv_in1k, stage: 4, train_last: 2}
head: {name: lstm, hidden: 512}
dropout: 0.25
sampling: {frames: null}
train: {epochs: 200, batch_size: 1, optimizer: adam, lr: 1.0e-5, schedule: plateau}
