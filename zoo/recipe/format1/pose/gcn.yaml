description: A graph network of the ST-GCN kind, on 27 joints.
base: pose/default
streams:
  pose:
    view: {joints: sparse}
    backbone: gcn
sampling: {frames: 24}
