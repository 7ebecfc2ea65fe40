description: VGG16, feature pooling and an LSTM with attention, on RGB and depth.
base: autsl/cnn_fpm_lstm_rgbd
head: {pool: attention}
