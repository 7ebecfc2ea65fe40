"""Measure the five papers' recipes, shrunk to fit a small CPU: the table in docs/papers.md."""

from pathlib import Path

from experiments import Experiment, main

import zoo


def within(prefix: str, **options) -> list[str]:
    return [f"{prefix}.{key}={value}" for key, value in options.items()]


def short(epochs: int, lr: float, **more) -> list[str]:
    """A few epochs need a higher rate, and a schedule that ends."""
    return within("train", epochs=epochs, lr=lr, schedule="cosine", **more)


def segmenter(datasets: Path, out: Path) -> list[str]:
    file, pictures = out / "segmenter.safetensors", datasets / "hand_masks"
    if not file.exists():
        print(zoo.train_segmenter(pictures / "rgb", pictures / "mask", file, size=96, steps=300))
    return [
        f"producers.hands={{name: segmenter, model: '{file}'}}",
        "streams.pose.view.masks=segmenter",
    ]


VGG = [
    *within("streams.rgb.view", size=96, fit="signer"),
    *within("sampling", frames=8, jitter=1, trim=0.1),
]
TAF = [
    *within("streams.pose.view", height=24, width=32, sigma=0.2),
    *within("streams.pose.backbone", filters=64),
    *short(14, 0.005),
]
CLOUDS = within("streams.depth.view", camera="auto", focus=0.75)
STMAP = [
    *within("streams.pose.view", height=32, width="null"),
    "streams.pose.backbone.stage=3",
    *short(30, 0.003),
]
OGRU = ["sampling.frames=20", "head.hidden=192", *short(100, 0.02)]

EXPERIMENTS = {
    "autsl": Experiment(
        "arsl10", ["autsl/cnn_fpm_blstm_attention"], [*VGG, *short(10, 0.0003, batch_size=8)]
    ),
    "attention": Experiment(
        "arsl10",
        ["autsl/cnn_fpm_lstm", "autsl/cnn_fpm_lstm_attention"],
        [
            *VGG,
            "streams.rgb.backbone.train_last=0",
            "streams.rgb.neck.planes=32",
            "head.hidden=128",
            *short(8, 0.001, batch_size=8),
        ],
        seeds=3,
    ),
    "taf": Experiment("isl30", ["taf/potion", "taf/hue", "taf/density"], TAF, seeds=3),
    "taf-rgb": Experiment("arsl10", ["taf/hue", "taf/entropy", "taf/keyframe", "taf/keyshot"], TAF),
    "taf-segmenter": Experiment("arsl10", ["taf/keyshot"], TAF, before=segmenter),
    "lstm": Experiment(
        "utd_mhad",
        ["pointnet/lstm"],
        [
            *(
                *CLOUDS,
                "streams.depth.view.points=64",
                "classifier.hidden=[512,256]",
                "dropout=0.3",
            ),
            *(*within("sampling", max_frames=16, trim=0.15), *short(100, 0.0005, batch_size=16)),
            *within(
                "stages.0",
                dropout=0,
                **{"train.epochs": 40, "train.lr": 0.003, "streams.depth.view.affine": 0.15},
            ),
        ],
    ),
    "gesture-map": Experiment(
        "utd_mhad",
        ["pointnet/gesture_map"],
        [
            *(
                *CLOUDS,
                *within("streams.depth.view", points=256, focus=0.85, spacing=0.25, affine=0.12),
            ),
            *(*within("sampling", frames=12, jitter=1), "classifier.hidden=[512,256]"),
            *short(80, 0.003, batch_size=16),
        ],
    ),
    "stmap": Experiment(
        "include50",
        ["stmap/normalised"],
        [*STMAP, "streams.pose.view={skip: 5, noise: 0.02},{skip: 1, noise: 0}"],
        seeds=3,
    ),
    "ogru": Experiment("include50", ["ogru/keypoints", "ogru/gru"], OGRU, seeds=3),
}

if __name__ == "__main__":
    main(EXPERIMENTS, __doc__, "runs/papers")
