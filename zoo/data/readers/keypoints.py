"""Keypoint files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.data.track import Array
from zoo.errors import BadClip

SUFFIXES = frozenset({".npy"})


@dataclass(frozen=True)
class Keypoints:
    """Points as a file has them, `(frames, points, axes)`, with whatever it says about them."""

    points: Array
    layout: str | None = None
    size: tuple[int, int] | None = None
    fps: float | None = None


def read_keypoints(path: Path) -> Keypoints:
    try:
        points = np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise BadClip("not a NumPy array of numbers") from error
    if points.ndim != 3 or not len(points) or points.shape[2] not in (2, 3, 4):
        raise BadClip(f"expected an array of (frames, points, axes), not {points.shape}")
    return Keypoints(points.astype(np.float32))
