"""Measure the zoo's recipes beside published systems on `wlasl100`: a table in docs/results.md.

The zoo's recipes run without overrides. The published ones are shrunk to fit a small CPU.
"""

from functools import partial

from experiments import Experiment, main
from papers import OGRU, STMAP, TAF, short, within

SPOTER = ["sampling.frames=16", *short(80, 0.0002, batch_size=16, optimizer="adamw")]
SLGCN = [
    *within("streams.*.backbone", widths="[32,32,64,64]", frames=14, window=12, kernel=5),
    *within("streams.*.backbone", drop_blocks=2, drop_span=3),
    *short(45, 0.01, batch_size=32, optimizer="muon", weight_decay=0.05),
]
AUTSL = [
    *within("streams.rgb", **{"view.size": 64, "view.fit": "signer", "backbone.train_last": 0}),
    *("streams.rgb.neck.planes=32", "head.hidden=128"),
    *within("sampling", frames=8, jitter=1, trim=0.1),
    *short(25, 0.001, batch_size=8),
]

experiment = partial(Experiment, "wlasl100")
EXPERIMENTS = {
    "pose": experiment(["pose/default", "pose/default.multilingual"], seeds=3),
    "rgb": experiment(["rgb/hands"], seeds=3),
    "fusion": experiment(["fusion/rgb_pose"]),
    "spoter": experiment(["pose/spoter"], SPOTER),
    "slgcn": experiment(["pose/slgcn"], SLGCN),
    "autsl": experiment(["autsl/cnn_fpm_blstm_attention"], AUTSL),
    "taf": experiment(["taf/hue"], [*TAF, "train.epochs=50"]),
    "stmap": experiment(["stmap/normalised"], STMAP),
    "ogru": experiment(["ogru/keypoints"], OGRU),
}

if __name__ == "__main__":
    main(EXPERIMENTS, __doc__, "runs/wlasl100")
