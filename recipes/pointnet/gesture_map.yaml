description: PointNet on all of a clip's frames, stacked into one cloud.
base: pointnet/frame
streams:
  depth:
    view: {name: gesture_map, points: 6400, camera: kinect_v2}
classifier: {hidden: [4096, 2048, 1024, 512]}
objective: clip
sampling: {max_frames: 256, pick: even}
