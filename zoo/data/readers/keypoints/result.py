"""What every keypoint reader returns."""

from dataclasses import dataclass

from zoo.data.track import Array
from zoo.pose.layouts import Layout

MAX_BYTES = 300_000_000


@dataclass(frozen=True)
class Keypoints:
    """Points as a file has them, `(frames, points, axes)`, with whatever it says about them."""

    points: Array
    layout: Layout | str | None = None
    size: tuple[int, int] | None = None
    fps: float | None = None
