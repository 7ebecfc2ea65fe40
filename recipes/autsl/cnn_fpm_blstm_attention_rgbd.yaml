description: VGG16, feature pooling and a BLSTM with attention, on RGB and depth.
base: autsl/cnn_fpm_lstm_attention_rgbd
head: {bidirectional: true}
