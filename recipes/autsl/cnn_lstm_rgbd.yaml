description: VGG16 and an LSTM, on RGB and depth.
base: autsl/cnn_lstm
streams:
  depth:
    view: {name: frames, modality: depth, size: 256}
    backbone: {name: timm, model: vgg16.tv_in1k, stage: 4, train_last: 2}
