description: The paper's LSTM baseline, on the keypoint vector.
base: ogru/keypoints
head: {name: lstm, hidden: 128}
