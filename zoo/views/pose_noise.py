"""Random changes that make one signer's keypoints look like another's, or another tracker's.

Each `Change` takes normalised points with time last, `(B, 3, J, T)`, their mask `(B, T)` and an
amount. It returns the new points, and may change the given ones in place.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from zoo.pose.skeleton import BODY, FINGERS, HAND, INDEX, SIDES
from zoo.utils.constants import constant, select
from zoo.views import random_linear_map, uniform_noise

_HANDS = {side: slice(INDEX[HAND[side][0]], INDEX[HAND[side][-1]] + 1) for side in SIDES}
# Where the bottom of a picture may be, in shoulder widths below the shoulders.
_HIGHEST_EDGE, _LOWEST_EDGE = 0.6, 1.4

Change = Callable[[Tensor, Tensor, float], Tensor]
"""From points, their mask `(B, T)` and an amount, to points."""


def choose_changes(**amounts: float) -> list[tuple[Change, float]]:
    """The changes that a view's options of these names ask for, each with its amount, in order."""
    changes = {
        "drop_low": hide_low_hands,
        "bend": bend_fingers,
        "twist": twist_hands,
        "drift": drift_arms,
        "affine": move_camera,
        "drop_hand": hide_hands,
        "drop_span": hide_span,
    }
    return [(changes[name], amount) for name, amount in amounts.items() if amount]


def hide_body(pose: Tensor, share: float) -> Tensor:
    """Raw poses `(B, T, J, 4)`, of which some keep only their hands, if they have fingers."""
    fingers = (
        select(pose[..., 0], 2, [INDEX[f"{side}_index4"] for side in SIDES]).isfinite().any((1, 2))
    )
    chosen = fingers & (torch.rand(len(pose), device=pose.device) < share)
    bare = pose.clone()
    bare[:, :, : len(BODY)] = torch.nan
    bare[:, :, _HANDS["right"].stop :] = torch.nan  # the face, if there is one
    for side in SIDES:
        bare[:, :, INDEX[f"{side}_wrist"]] = pose[:, :, _HANDS[side].start]
    return torch.where(chosen[:, None, None, None], bare, pose)


def hide_low_hands(points: Tensor, mask: Tensor, share: float) -> Tensor:
    """In a `share` of clips, lose a hand when it sinks, as a camera framed on the chest does."""
    height, dice = torch.rand(2, len(points), 1, device=points.device)
    edge = _HIGHEST_EDGE + height * (_LOWEST_EDGE - _HIGHEST_EDGE)
    for hand in _HANDS.values():
        points[:, :, hand] += _missing((points[:, 1, hand.start] > edge) & (dice < share))
    return points


def bend_fingers(points: Tensor, mask: Tensor, reach: float) -> Tensor:
    """Bend and stretch each bone of each finger, alike all through a clip."""
    freedom = constant([0.4, 1, 1, 1], points)[:, None]  # the bones of the palm bend less
    for hand in _HANDS.values():
        root = points[:, :2, hand.start, None, None]
        fingers = points[:, :2, hand.start + 1 : hand.stop].unflatten(2, (len(FINGERS), -1))
        bones = fingers.diff(dim=3, prepend=root.expand_as(fingers[:, :, :, :1]))
        length = bones[:, :1].hypot(bones[:, 1:])
        stretch, bend = uniform_noise(points, reach, 3, *bones.shape[2:4], 1).split([1, 2], 1)
        # Some layouts have a finger's tip and not its knuckles, and the tip must stay.
        fingers += (bones * stretch + length * bend * freedom).nan_to_num_(0).cumsum(3)
    return points


def twist_hands(points: Tensor, mask: Tensor, reach: float) -> Tensor:
    """Turn and resize each hand about its root."""
    for hand in _HANDS.values():
        root = points[:, :2, hand.start, None]
        shape = points[:, :2, hand] - root
        matrix = random_linear_map(points, reach, reach / 2, reach / 2)
        points[:, :2, hand] = root + (matrix @ shape.flatten(2)).view_as(shape)
    return points


def drift_arms(points: Tensor, mask: Tensor, reach: float) -> Tensor:
    """Move each hand off its path by a slowly changing amount. The elbow follows halfway."""
    time = _progress(mask)[:, None]
    has_depth = points[:, 2].nan_to_num(0).abs().amax((1, 2))[:, None] > 0
    for side, hand in _HANDS.items():
        steady, slow, quick = uniform_noise(points, reach, 3, 3, 1).unbind(1)
        offset = steady + (slow * (torch.pi * time).cos() + quick * (2 * torch.pi * time).cos()) / 2
        offset[:, 2] *= has_depth
        points[:, :, hand] += offset[:, :, None]
        points[:, :, INDEX[f"{side}_wrist"]] += offset
        points[:, :, INDEX[f"{side}_elbow"]] += offset / 2
    return points


def move_camera(points: Tensor, mask: Tensor, reach: float) -> Tensor:
    """Turn, stretch, zoom and shift each clip as a whole."""
    matrix = torch.eye(3, device=points.device).repeat(len(points), 1, 1)
    matrix[:, :2, :2] = random_linear_map(points, reach, reach / 2, reach)
    matrix[:, :2, 2] = uniform_noise(points, reach, 2)
    points = (matrix @ points.flatten(2)).view_as(points)
    points[:, :2] += uniform_noise(points, reach / 2, 2, 1, 1)
    return points


def hide_hands(points: Tensor, mask: Tensor, longest: float) -> Tensor:
    """Lose each hand for a stretch of up to `longest` of the clip."""
    for hand in _HANDS.values():
        points[:, :, hand] += _random_gap(mask, longest)
    return points


def hide_span(points: Tensor, mask: Tensor, longest: float) -> Tensor:
    """Lose all points for a stretch of up to `longest` of the clip."""
    return points.add_(_random_gap(mask, longest))


def _progress(mask: Tensor) -> Tensor:
    return mask.cumsum(1) / mask.sum(1, keepdim=True)


def _random_gap(mask: Tensor, longest: float) -> Tensor:
    """One stretch of up to `longest` of each clip."""
    middle, width = torch.rand(2, len(mask), 1, device=mask.device)
    return _missing((_progress(mask) - middle).abs() < width * longest / 2)


def _missing(frames: Tensor) -> Tensor:
    """`(B, 1, 1, T)` to add to points: NaN in these frames, and 0 elsewhere."""
    return torch.where(frames, torch.nan, 0)[:, None, None]
