"""Measure the default recipes, with no overrides: the table in docs/results.md."""

from experiments import Experiment, main

POSE = ["pose/default"]

EXPERIMENTS = {
    "include50": Experiment("include50", POSE, seeds=3),
    "isl30": Experiment("isl30", POSE, seeds=3, folds="signer"),
    "arsl10-pose": Experiment("arsl10", POSE, seeds=3),
    "arsl10": Experiment("arsl10", [*POSE, "rgb/default", "fusion/rgb_pose"]),
    "utd_mhad": Experiment("utd_mhad", [*POSE, "depth/default", "fusion/depth_pose"]),
    "wlasl300": Experiment("wlasl300_hands", POSE, seeds=3),
    "wlasl300-others": Experiment("wlasl300_hands", ["pose/gcn", "pose/minimal_gru"]),
}

if __name__ == "__main__":
    main(EXPERIMENTS, __doc__, "runs/results")
