description: VGG16 and an LSTM with attention, on RGB.
base: autsl/cnn_lstm
head: {pool: attention}
