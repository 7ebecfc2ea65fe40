description: VGG16, feature pooling and an LSTM with attention, on RGB.
base: autsl/cnn_fpm_lstm
head: {pool: attention}
