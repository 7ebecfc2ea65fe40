"""Keypoints as a graph of normalised joints."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from torch import Tensor

from zoo.bounds import Bounds, Fraction
from zoo.data.feeds.joints import Joints
from zoo.pose.normalise import batch_points
from zoo.pose.skeleton import GROUPS, HAND, INDEX, PARENT, SIDES, indices
from zoo.views import Inputs, View, random_linear_map, spread
from zoo.views.canvas import centre_cropped

Feature = Literal["position", "shape", "bones", "motion", "present"]

# Gains that bring hand shapes and motion, in shoulder widths, to about the range of positions.
_SHAPE_GAIN = 4
_MOTION_GAIN = 4


class Keypoints(View):
    """`(B, T, J, C)`: the chosen `features` of each joint, zero where it is missing.

    `position` is relative to the shoulders, `shape` to a hand's root, and `bones` is the direction
    from the parent joint. The options from `affine` on are augmentations.
    """

    own_parent_root: Tensor

    def __init__(
        self,
        joints: Literal["upper_body", "arms", "sparse", "hands", "whole_body"] = "upper_body",
        features: Sequence[Feature] = ("position", "shape", "bones", "motion", "present"),
        axes: Annotated[int, Bounds(2, 3)] = 3,
        affine: Fraction = 0.0,
        drop_hand: Fraction = 0.0,
        drop_span: Fraction = 0.0,
        centre_crop: Annotated[float, Bounds(0, 0.9)] = 0.0,
    ) -> None:
        super().__init__()
        if not features:
            raise ValueError("features needs at least one entry")
        self.feeds = {"pose": Joints()}
        self.joints, self.features, self.axes = GROUPS[joints], features, axes
        self.affine, self.drop_hand, self.drop_span = affine, drop_hand, drop_span
        self.centre_crop = centre_crop
        parents = indices(PARENT.get(name, name) for name in self.joints)
        rows = torch.tensor([indices(self.joints), parents, [_root(name) for name in self.joints]])
        self.register_buffer("own_parent_root", rows, persistent=False)

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        points = batch_points(inputs["pose"], mask, mirror)
        if self.training and self.centre_crop:
            points = centre_cropped(points, self.centre_crop)
        # Time last, as `(B, 3, J, T)`: vector code is slow along an axis of length three.
        points = points.permute(0, 3, 2, 1).contiguous()
        if self.training:
            points = self._augmented(points, mask)
        joints = [points[:, : self.axes].index_select(2, rows) for rows in self.own_parent_root]
        parts = [_feature(name, *joints) for name in self.features]
        return torch.cat(parts, 1).nan_to_num_(0, 0, 0).permute(0, 3, 2, 1), mask

    def _augmented(self, points: Tensor, mask: Tensor) -> Tensor:
        if self.affine:
            matrix = torch.eye(3, device=points.device).repeat(len(points), 1, 1)
            matrix[:, :2, :2] = random_linear_map(points, self.affine, self.affine / 2, self.affine)
            matrix[:, :2, 2] = spread(points, self.affine, 2)
            points = (matrix @ points.flatten(2)).view_as(points)
            points[:, :2] += spread(points, self.affine / 2, 2, 1, 1)
        for side in SIDES:
            first, last = INDEX[HAND[side][0]], INDEX[HAND[side][-1]]
            points[:, :, first : last + 1] += _random_gap(mask, self.drop_hand)
        return points.add_(_random_gap(mask, self.drop_span))


def _feature(name: Feature, own: Tensor, parent: Tensor, root: Tensor) -> Tensor:
    match name:
        case "position":
            return own
        case "shape":
            return (own - root).mul_(_SHAPE_GAIN)
        case "bones":
            bones = own - parent
            # The constant damps the direction of a bone that points at the camera.
            return bones * (bones.square().sum(1, keepdim=True) + 4e-4).rsqrt()
        case "motion":
            return own.diff(dim=3, prepend=own[..., :1]).mul_(_MOTION_GAIN)
        case "present":
            return own[:, :1] * 0 + 1  # NaN where missing, like the rest


def _root(name: str) -> int:
    """A hand joint's root; for the rest of an arm, its shoulder."""
    side = name.partition("_")[0]
    if side not in SIDES:
        return INDEX["neck"]
    return INDEX[HAND[side][0] if name in HAND[side] else f"{side}_shoulder"]


def _random_gap(mask: Tensor, longest: float) -> Tensor:
    """`(B, 1, 1, T)`: NaN over one stretch of up to `longest` of each clip, and 0 elsewhere."""
    position = mask.cumsum(1) / mask.sum(1, keepdim=True)
    middle, width = torch.rand(2, len(mask), 1, device=mask.device)
    return torch.where((position - middle).abs() < width * longest / 2, torch.nan, 0)[:, None, None]
