description: A small, untuned graph network on 27 joints. As a baseline, use pose/slgcn.
base: pose/quick
streams:
  pose:
    view: {joints: sparse}
    backbone: gcn
