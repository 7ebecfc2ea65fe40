description: VGG16, feature pooling and an LSTM, on RGB.
base: autsl/cnn_lstm
streams:
  rgb: {neck: fpm}
