description: VGG16, feature pooling and an LSTM, on RGB and depth.
base: autsl/cnn_lstm_rgbd
streams:
  rgb: {neck: fpm}
  depth: {neck: fpm}
