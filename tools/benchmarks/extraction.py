"""Pose extraction, against MediaPipe in one process on every frame at full size."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import some_rows, timed, write_rows


@dataclass
class Extraction:
    clips: int
    full_hd: bool = False

    def __str__(self):
        return f"Pose from {self.clips} videos" + " enlarged to 1080p at 60 fps" * self.full_hd

    def _rows(self, table, scratch):
        rows = [{"rgb": row["rgb"], "label": row["label"]} for row in some_rows(table, self.clips)]
        for number, row in enumerate(rows if self.full_hd else ()):
            enlarged = scratch.parent / f"1080p-{number}.mp4"  # shared by both sides
            if not enlarged.exists():
                _enlarge(row["rgb"], enlarged)
            row["rgb"] = str(enlarged)
        return rows

    def zoo(self, table, scratch):
        import numpy as np

        import zoo
        from zoo.pose.layouts import LAYOUTS, to_skeleton
        from zoo.pose.normalise import normalised

        rows = self._rows(table, scratch)
        seconds = timed(zoo.export_poses, write_rows(scratch / "clips.csv", rows), scratch / "out")

        import torch

        # How far its hands are from the baseline's, which saw every frame and pixel.
        gaps, found = [], np.zeros(2)
        for number, row in enumerate(some_rows(scratch / "out" / "clips.csv", len(rows), ["pose"])):
            ours = np.load(row["pose"])["points"]
            with np.load(scratch.parent / f"{self}-{number}.npz") as plain:
                every = round(len(plain["points"]) / len(ours))
                theirs = to_skeleton(
                    plain["points"][::every], LAYOUTS["mediapipe"], tuple(plain["size"])
                )[: len(ours), :67]
            hands = [
                normalised(torch.from_numpy(pose)[None])[0, :, 25:].numpy()
                for pose in (theirs, ours)
            ]
            gaps += np.linalg.norm(hands[0] - hands[1], axis=-1).ravel().tolist()
            found += [np.isfinite(hand[:, ::21, 0]).sum() for hand in hands]
        print(
            f"{self}: hands found {found[1]:.0f} against {found[0]:.0f}, "
            f"a median {np.nanmedian(gaps):.4f} shoulder widths apart",
            file=sys.stderr,
        )
        return seconds

    def plain(self, table, scratch):
        from zoo.data.producers.pose import pose_model
        from zoo.pose.tracker import OFFLINE

        os.environ.update(OFFLINE)
        rows, model = self._rows(table, scratch), str(pose_model())
        os.dup2(os.open(scratch / "mediapipe.log", os.O_WRONLY | os.O_CREAT), 2)
        return sum(
            timed(_plain_loop, row["rgb"], model, scratch.parent / f"{self}-{n}.npz")
            for n, row in enumerate(rows)
        )


def _plain_loop(video, model, out):
    import av
    import mediapipe
    import numpy as np
    from mediapipe.tasks.python import BaseOptions, vision

    options, frames = (
        vision.HolisticLandmarkerOptions(BaseOptions(model), vision.RunningMode.VIDEO),
        [],
    )
    with (
        av.open(video) as file,
        vision.HolisticLandmarker.create_from_options(options) as landmarker,
    ):
        for frame in file.decode(video=0):
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, frame.to_ndarray(format="rgb24"))
            found = landmarker.detect_for_video(image, round(1000 * frame.time))
            parts = (
                (found.pose_landmarks, 33),
                (found.left_hand_landmarks, 21),
                (found.right_hand_landmarks, 21),
            )
            frames.append(
                [xy for part, n in parts for xy in [(p.x, p.y) for p in part] or [(0, 0)] * n]
            )
    np.savez(out, points=np.array(frames, np.float32), size=(frame.width, frame.height))


def _enlarge(source: str, out: Path):
    import av

    with av.open(source) as small, av.open(out, "w") as large:
        stream = large.add_stream("libx264", 60, {"preset": "veryfast"}, width=1920, height=1080)
        repeats = round(60 / small.streams.video[0].average_rate)
        for frame in small.decode(video=0):
            picture = frame.to_ndarray(format="yuv420p", width=1920, height=1080)
            for _ in range(repeats):
                large.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "yuv420p")))
        large.mux(stream.encode())
