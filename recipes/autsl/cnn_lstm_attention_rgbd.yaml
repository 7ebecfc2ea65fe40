description: VGG16 and an LSTM with attention, on RGB and depth.
base: autsl/cnn_lstm_rgbd
head: {pool: attention}
