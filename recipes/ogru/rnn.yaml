description: The paper's RNN baseline, on the keypoint vector.
base: ogru/keypoints
head: {name: rnn, hidden: 128}
