"""Compare the zoo's tracker with MediaPipe on a dataset's held-out clips: docs/keypoints.md.

The table needs videos, and poses that MediaPipe made. Models are trained on those poses and on the
zoo's, and each is scored on both trackers' poses. An interrupted run carries on in the same folder.
"""

import argparse
from pathlib import Path

import numpy as np
from benchmarks import with_mediapipe
from benchmarks.common import some_rows, write_rows

import zoo
from zoo.data.clips import Clip
from zoo.data.producers import Producers
from zoo.data.producers.pose import pose_model
from zoo.data.recording import Recording
from zoo.pose.skeleton import HAND, SIDES, joint_indices


def zoos_rows(rows: list[dict], out: Path) -> list[dict]:
    videos = [{"id": row["id"], **{k: row[k] for k in ("rgb", "label", "split")}} for row in rows]
    table = zoo.export_poses(write_rows(out / "videos.csv", videos), out / "zoo", skip_bad=True)[0]
    return some_rows(table)


def tracked_again(row: dict, out: Path) -> dict:
    """The row with MediaPipe's poses from its video as it is here."""
    if not (path := out / f"{row['id']}.npz").exists():
        points, (width, height) = with_mediapipe.landmarks(pose_model(), row["rgb"])
        np.savez(path, points=points, width=width, height=height, layout="mediapipe")
    return row | {"pose": str(path)}


def poses_of(rows: list[dict]) -> list[np.ndarray]:
    """Every frame of each clip, on the common skeleton."""
    sizes = [(int(row.get("width", 0)), int(row.get("height", 0))) for row in rows]
    clips = (
        Clip("", {"pose": Path(row["pose"])}, width=width, height=height)
        for row, (width, height) in zip(rows, sizes, strict=True)
    )
    return [Recording(clip, Producers({})).pose().values[..., :2] for clip in clips]


def compare_points(theirs: list[dict], ours: list[dict]) -> str:
    found, gaps = np.zeros(2, int), []
    for pair in zip(poses_of(theirs), poses_of(ours), strict=True):
        hands = [pose[:, joint_indices(HAND[side][0] for side in SIDES)] for pose in pair]
        found += [np.isfinite(each[..., 0]).sum() for each in hands]
        left, right = pair[0][:, joint_indices(f"{side}_shoulder" for side in SIDES)].swapaxes(0, 1)
        apart = (pair[0] - pair[1])[:, joint_indices(HAND["left"] + HAND["right"])]
        gaps.append(np.hypot(*apart.T).ravel() / np.nanmedian(np.hypot(*(left - right).T)))
    return (
        f"In {len(ours)} held-out clips, MediaPipe found {found[0]:,} hands and the zoo "
        f"{found[1]:,}, a median of {np.nanmedian(np.concatenate(gaps)):.3f} shoulder widths apart."
    )


def top1(run, rows: list[dict], out: Path) -> float:
    columns = [name for name in ("pose", "label", "width", "height") if name in rows[0]]
    table = write_rows(
        out / "scored.csv", [{k: r[k] for k in columns} | {"split": "test"} for r in rows]
    )
    return 100 * zoo.evaluate(run, table)["test"]["top1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--again", action="store_true", help="run MediaPipe on the held-out videos")
    arguments = parser.parse_args()
    (out := arguments.out.resolve()).mkdir(parents=True, exist_ok=True)
    rows = [row | {"id": str(n)} for n, row in enumerate(some_rows(arguments.table.resolve()))]
    ours = zoos_rows(rows, out)
    print(f"The zoo found somebody in {len(ours)} of {len(rows)} clips.", flush=True)
    theirs = [rows[int(row["id"])] for row in ours]
    if arguments.again:
        theirs = [row if row["split"] == "train" else tracked_again(row, out) for row in theirs]
    sides = {"MediaPipe": theirs, "signzoo": ours}
    held_out = [[row for row in side if row["split"] != "train"] for side in sides.values()]
    print(compare_points(*held_out), flush=True)
    print("| Trained on | Top-1 on MediaPipe's poses | On signzoo's |\n| --- | ---: | ---: |")
    for name, side in sides.items():
        table = write_rows(out / f"{name}.csv", [{k: r[k] for k in r if k != "rgb"} for r in side])
        runs = [
            zoo.train("pose/quick", table, out / f"{name}-{n}", [f"seed={n}", "train.keep=last"])
            for n in range(arguments.seeds)
        ]
        scores = [np.mean([top1(run, own, out) for run in runs]) for own in held_out]
        print(f"| {name} | {scores[0]:.1f} | {scores[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
