"""Keypoints as a graph of normalised joints."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from torch import Tensor
from torch.nn import functional

from zoo.bounds import Bounds, Fraction
from zoo.data.feeds.joints import Joints
from zoo.pose.normalise import mirrored, normalised, without_padding
from zoo.pose.skeleton import GROUPS, HAND, INDEX, PARENT, SIDES, indices
from zoo.views import Inputs, View, random_linear_map, spread

Feature = Literal["position", "shape", "bones", "motion", "present"]

# Gains that bring hand shapes and motion, in shoulder widths, to about the range of positions.
_SHAPE_GAIN = 4
_MOTION_GAIN = 4


class Keypoints(View):
    """`(B, T, J, C)`: the chosen `features` of each joint, zero where it is missing.

    `position` is relative to the shoulders, `shape` to a hand's root, and `bones` is the direction
    from the parent joint. `affine`, `drop_hand` and `drop_span` are augmentations.
    """

    def __init__(
        self,
        joints: Literal["upper_body", "arms", "hands", "whole_body"] = "upper_body",
        features: Sequence[Feature] = ("position", "shape", "bones", "motion", "present"),
        axes: Annotated[int, Bounds(2, 3)] = 3,
        affine: Fraction = 0.0,
        drop_hand: Fraction = 0.0,
        drop_span: Fraction = 0.0,
    ) -> None:
        super().__init__()
        if not features:
            raise ValueError("features needs at least one entry")
        self.feeds = {"pose": Joints()}
        self.joints, self.features, self.axes = GROUPS[joints], features, axes
        self.affine, self.drop_hand, self.drop_span = affine, drop_hand, drop_span
        self._own = indices(self.joints)
        self._parents = indices(PARENT.get(name, name) for name in self.joints)
        self._roots = [_root(name) for name in self.joints]

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        points = normalised(mirrored(without_padding(inputs["pose"], mask), mirror))
        if self.training:
            points = self._augmented(points, mask)
        # Joints last: vector code is slow along an axis of length three.
        points = points[..., : self.axes].transpose(2, 3).contiguous()
        own = points[..., self._own]
        parts = [self._feature(name, points, own) for name in self.features]
        return torch.cat(parts, 2).nan_to_num_(0, 0, 0).transpose(2, 3), mask

    def _feature(self, name: Feature, points: Tensor, own: Tensor) -> Tensor:
        match name:
            case "position":
                return own
            case "shape":
                return (own - points[..., self._roots]) * _SHAPE_GAIN
            case "bones":
                bones = own - points[..., self._parents]
                # The constant damps the direction of a bone that points at the camera.
                return bones * (bones.square().sum(2, keepdim=True) + 4e-4).rsqrt()
            case "motion":
                return functional.pad(own.diff(dim=1), (0, 0, 0, 0, 1, 0)) * _MOTION_GAIN
            case "present":
                return own[:, :, :1].isfinite().float()

    def _augmented(self, points: Tensor, mask: Tensor) -> Tensor:
        batch, length, count, _ = points.shape
        if self.affine:
            matrix = torch.eye(3, device=points.device).repeat(batch, 1, 1)
            matrix[:, :2, :2] = random_linear_map(points, self.affine, self.affine / 2, self.affine)
            matrix[:, 2, :2] = spread(points, self.affine, 2)
            points = (points.flatten(1, 2) @ matrix).view_as(points)
            points[..., :2] += spread(points, self.affine / 2, 1, 1, 2)
        lost = torch.zeros(batch, length, count, dtype=torch.bool, device=points.device)
        for side in SIDES:
            first, last = INDEX[HAND[side][0]], INDEX[HAND[side][-1]]
            lost[:, :, first : last + 1] = _random_span(mask, self.drop_hand)[..., None]
        lost |= _random_span(mask, self.drop_span)[..., None]
        return points.masked_fill(lost[..., None], torch.nan)


def _root(name: str) -> int:
    """A hand joint's root; for the rest of an arm, its shoulder."""
    side = name.partition("_")[0]
    if side not in SIDES:
        return INDEX["neck"]
    return INDEX[HAND[side][0] if name in HAND[side] else f"{side}_shoulder"]


def _random_span(mask: Tensor, longest: float) -> Tensor:
    """`(B, T)`, true over one stretch of up to `longest` of each clip."""
    position = mask.cumsum(1) / mask.sum(1, keepdim=True)
    middle, width = torch.rand(2, len(mask), 1, device=mask.device)
    return (position - middle).abs() < width * longest / 2
