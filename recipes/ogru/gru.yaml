description: The paper's GRU baseline, on the keypoint vector.
base: ogru/keypoints
head: {name: gru, hidden: 128}
