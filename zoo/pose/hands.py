"""Tell left from right when a tracker only says "first hand" and "second hand"."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoo.pose.skeleton import HAND, SIDES, indices

_LEFT, _RIGHT = (indices(HAND[side]) for side in SIDES)


def sided(pose: NDArray[np.float32]) -> NDArray[np.float32]:
    """Follow each hand through the clip, then call the one that stays at lower x the right one."""
    hands: Any = np.stack([pose[:, _LEFT], pose[:, _RIGHT]], 1)
    seen: Any = ~np.isnan(hands[..., 0]).all(2)
    centres: Any = np.full((len(pose), 2, 2), np.nan)
    centres[seen] = np.nanmean(hands[seen][..., :2], 1)
    together = seen.all(1)

    # Start from the first frame with both hands, so that a lone hand has two tracks to choose from.
    last = centres[together.argmax() if together.any() else seen.any(1).argmax()].copy()
    for frame in np.flatnonzero(seen.any(1)):
        kept, swapped = (
            np.linalg.norm(c - last, axis=1) for c in (centres[frame], centres[frame, ::-1])
        )
        if _cost(swapped) < _cost(kept):
            for array in (hands, centres, seen):
                array[frame] = array[frame, ::-1].copy()
        last[seen[frame]] = centres[frame, seen[frame]]

    if together.any():
        first_is_left = (centres[together, 0, 0] - centres[together, 1, 0]).mean() > 0
    else:
        # With nothing to compare it to, a lone hand is taken for the dominant, right one.
        first_is_left = not seen[:, 0].any()
    result = pose.copy()
    result[:, _LEFT], result[:, _RIGHT] = (hands if first_is_left else hands[:, ::-1]).swapaxes(
        0, 1
    )
    return result


def _cost(distances: NDArray[np.float64]) -> float:
    return np.inf if np.isnan(distances).all() else float(np.nansum(distances))
