"""Measure the default recipes, with no overrides: the table in docs/results.md."""

from experiments import Experiment, main

POSE = ["pose/default"]
QUICK = [("include50", 3), ("arsl10", 3), ("utd_mhad", 1), ("wlasl300_hands", 3)]

EXPERIMENTS = {
    "include50": Experiment("include50", POSE, seeds=3),
    "isl30": Experiment("isl30", POSE, folds="signer", train_on="train+val"),
    "arsl10-pose": Experiment("arsl10", POSE, seeds=3),
    "arsl10": Experiment("arsl10", ["rgb/default", "fusion/frames_pose"]),
    "utd_mhad-pose": Experiment("utd_mhad", POSE, seeds=3),
    "utd_mhad": Experiment("utd_mhad", ["depth/default", "fusion/depth_pose"]),
    "wlasl300": Experiment("wlasl300_hands", POSE, seeds=3),
    "wlasl300-others": Experiment("wlasl300_hands", ["pose/gcn", "pose/minimal_gru"]),
    **{f"{data}-quick": Experiment(data, ["pose/quick"], seeds=seeds) for data, seeds in QUICK},
    "isl30-quick": Experiment("isl30", ["pose/quick"], seeds=3, folds="signer"),
}

if __name__ == "__main__":
    main(EXPERIMENTS, __doc__, "runs/results")
