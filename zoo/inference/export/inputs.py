"""What an exported model takes for each feed, and what it does with that before the network."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.feeds import Feed
from zoo.data.feeds.joints import Joints
from zoo.data.feeds.squares import Pictures
from zoo.data.track import Array
from zoo.pose.layouts import LAYOUTS, placed, with_derived_joints

_AXES = {
    "ignored": ["x", "y"],
    "confidence": ["x", "y", "confidence"],
    "metres": ["x", "y", "z"],
    "as_is": ["x", "y", "z", "confidence"],
}


@dataclass(frozen=True)
class Input:
    """Every frame of a clip as its feed makes it, such as cropped pictures or sampled points."""

    name: str
    feed: Feed

    def blank(self) -> Array:
        return self.feed.blank()

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": self.blank().dtype.name,
            "shape": ["batch", f"{self.name}_frames", *self.blank().shape],
            "from": list(self.feed.needs),
            "feed": {"name": type(self.feed).__name__, **asdict(self.feed)},
        }

    def example(self, clips: int, frames: int, random: np.random.Generator) -> Array:
        """Something that moves, since a network treats noise and blanks too evenly."""
        blank = self.blank()
        start = random.uniform(0.2, 0.8, (clips, 1, *blank.shape))
        walk = (start + random.normal(0, 0.02, (clips, frames, *blank.shape)).cumsum(1)).clip(
            0.01, 1
        )
        if blank.dtype == bool:
            return walk > 0.5
        return (walk * (255 if isinstance(self.feed, Pictures) else 1)).astype(blank.dtype)

    def as_stored(self, clips: Tensor) -> Tensor:
        return clips

    def taken(self, clips: Tensor, count: int) -> Tensor:
        """`Feed.take` at `count` even moments, for evenly spaced frames."""
        return clips[:, _showing(clips, count)[0]]


@dataclass(frozen=True)
class Landmarks(Input):
    """Keypoints as a tracker gives them."""

    feed: Joints
    layout: str
    size: tuple[int, int] | None

    def blank(self) -> Array:
        layout = LAYOUTS[self.layout]
        return np.zeros((len(layout.joints), len(_AXES[layout.third])), np.float32)

    def describe(self) -> dict[str, Any]:
        layout = LAYOUTS[self.layout]
        in_picture = "pixels, or fractions of a {}×{} frame".format(*self.size or (1, 1))
        return super().describe() | {
            "layout": self.layout,
            "joints": list(layout.joints),
            "axes": _AXES[layout.third],
            "units": {"metres": "metres", "as_is": "any"}.get(layout.third, in_picture),
            "missing": "NaN" if layout.third == "as_is" else "NaN or zeros",
        }

    def example(self, clips: int, frames: int, random: np.random.Generator) -> Array:
        points = super().example(clips, frames, random)
        points[random.random(points.shape[:3]) < 0.1] = np.nan
        return points

    def as_stored(self, clips: Tensor) -> Tensor:
        pose = with_derived_joints(placed(clips, LAYOUTS[self.layout], self.size))
        return pose[:, :, : len(self.feed.blank())]

    def taken(self, clips: Tensor, count: int) -> Tensor:
        near, offset = _showing(clips, count)
        far = torch.where(offset < 0, near - 1, near + 1).clamp(0, clips.shape[1] - 1)
        step = (clips[:, far] - clips[:, near]) * offset.abs()[:, None, None]
        return clips[:, near] + torch.where(step.isnan(), 0, step)


def _showing(clips: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The frame at each moment, and how far the moment is from that frame's middle."""
    halves = (2 * torch.arange(count) + 1) * clips.shape[1]
    near = halves // (2 * count)
    return near, (halves - 2 * count * near) / (2 * count) - 0.5
