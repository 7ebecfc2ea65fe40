description: RGB, depth and pose together, for `zoo demo`.
base: [demo/pose, demo/rgb, demo/depth]
