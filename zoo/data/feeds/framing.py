"""Cut a square out of a clip's frames without stretching them."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from zoo.data.track import Array
from zoo.pose.skeleton import INDEX

UPPER_BODY = 400 / 480
"""The side of the Montalbano crop, as a share of the frame's."""


class Square(NamedTuple):
    """In pixels. It may reach past the frame, which then gives black."""

    left: int
    top: int
    side: int


def centred(frames: Array, side: int) -> Square:
    height, width = frames.shape[1:3]
    return Square((width - side) // 2, (height - side) // 2, side)


def around_motion(frames: Array) -> Square:
    """The largest square in the frame, slid along the long side to where things move."""
    height, width = frames.shape[1:3]
    side = min(height, width)
    brightness = frames[:, ::2, ::2].mean(-1, dtype=np.float32)
    # Squared variance lets moving arms outweigh sensor noise across a much larger background.
    energy = brightness.var(0) ** 2
    if not energy.any():
        return centred(frames, side)

    def start(profile: Array, length: int) -> int:
        first, last = 2 * np.searchsorted(profile.cumsum() / profile.sum(), (0.01, 0.99))
        return int(np.clip((first + last - side) // 2, 0, length - side))

    return Square(start(energy.sum(0), width), start(energy.sum(1), height), side)


def above_the_shoulders(frames: Array, pose: Array) -> Square:
    """From the top of the frame, centred across on the shoulders, or on the frame without them."""
    height, width = frames.shape[1:3]
    side = round(UPPER_BODY * min(height, width))
    across = pose[:, INDEX["neck"], 0]
    centre = width / 2 if np.isnan(across).all() else float(np.nanmedian(across)) * height
    return Square(int(np.clip(round(centre - side / 2), 0, width - side)), 0, side)


def cut(frames: Array, square: Square, size: int) -> torch.Tensor:
    """`(n, H, W, C)` uint8 frames as `(n, C, size, size)`."""
    left, top, side = square
    height, width = frames.shape[1:3]
    pictures = torch.from_numpy(frames).permute(0, 3, 1, 2)
    pictures = functional.pad(pictures, (-left, left + side - width, -top, top + side - height))
    if side == size:
        return pictures
    return functional.interpolate(pictures, size, mode="bilinear", antialias=True)
