description: VGG16, feature pooling and a BLSTM with attention, on RGB.
base: autsl/cnn_fpm_lstm_attention
head: {bidirectional: true}
