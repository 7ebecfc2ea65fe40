"""The `signing` view."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo.data.feeds.joints import Joints, JointsWithAnyFace
from zoo.pose.normalise import leads_with_left, mark_padding_missing, mirror_pose
from zoo.pose.skeleton import FACE, HANDS
from zoo.registry.bounds import Fraction, FrameCount
from zoo.views import Inputs, View, pose_noise, uniform_noise
from zoo.views.signing.features import Expression, HandShapes, PlacesAndMovements
from zoo.views.signing.span import resample_sign

_FEATURES = {"shape": HandShapes, "movement": PlacesAndMovements}
_LONGEST_REST = 0.2


class Signing(View):
    """`(B, steps, D)`: the sign alone, right-handed, in terms that hold across signers and cameras.

    It reads x and y. Sample about three frames for each of its steps, since it leaves out those
    before and after the sign.

    Args:
        features: `shape` is 96 values for each hand, and `movement` 189 for both.
        steps: How many moments of the sign it gives.
        cut: In training, the most that is cut from the sign's end. Its start loses half as much.
        affine: An augmentation, as in the `keypoints` view. So are `drift`, `twist`, `bend`
            and `drop_*`.
        face: Whether 61 values for the brows and lips come last. They are 0 without a face.
    """

    def __init__(
        self,
        features: Sequence[Literal["shape", "movement"]] = ("shape", "movement"),
        steps: FrameCount = 16,
        cut: Fraction = 0.33,
        affine: Fraction = 0.2,
        drift: Fraction = 0.12,
        twist: Fraction = 0.25,
        bend: Fraction = 0.1,
        drop_hand: Fraction = 0.3,
        drop_span: Fraction = 0.2,
        drop_low: Fraction = 0.3,
        drop_body: Fraction = 0.1,
        face: bool = False,
    ) -> None:
        super().__init__()
        if not features:
            raise ValueError("features needs at least one entry")
        self.feeds = {"pose": JointsWithAnyFace() if face else Joints()}
        kinds = [kind for name, kind in _FEATURES.items() if name in features]
        self.features = nn.ModuleList(kind() for kind in (*kinds, *[Expression] * face))
        self.steps, self.cut, self.drop_body = steps, cut, drop_body
        body = ("left_shoulder", "right_shoulder", *FACE * face)
        self.needed_joints = HANDS if drop_body else HANDS + body
        # Each is left out where it could not change the features.
        shape, movement = "shape" in features, "movement" in features
        self.noise = pose_noise.choose_changes(
            drop_low=drop_low,
            bend=bend * shape,
            twist=twist,
            drift=drift * movement,
            affine=affine,
            drop_hand=drop_hand,
            drop_span=drop_span,
        )

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        pose = mark_padding_missing(inputs["pose"], mask)
        points = functional.pad(resample_sign(pose, mask, self._course(pose)), (0, 1))
        points = mirror_pose(points, leads_with_left(points, mirror, "index4"))
        if self.training and self.drop_body:
            points = pose_noise.hide_body(points, self.drop_body)
        points = points.permute(0, 3, 2, 1).contiguous()
        mask = torch.ones_like(points[:, 0, 0], dtype=torch.bool)
        for change, amount in self.noise if self.training else ():
            points = change(points, mask, amount)
        points = points[:, :2].transpose(0, 2).contiguous()
        features = torch.cat([describe(points) for describe in self.features])
        return features.nan_to_num_(0, 0, 0).permute(1, 2, 0), mask

    def _course(self, pose: Tensor) -> Tensor:
        """`(B, steps)`: the moments to take, as shares of the sign."""
        even = (torch.arange(self.steps, device=pose.device)[None] + 0.5) / self.steps
        if not self.training:
            return even
        head, tail = (self.cut * torch.rand(2, len(pose), 1, device=pose.device)).unbind()
        before, after = uniform_noise(pose, _LONGEST_REST, 2, 1).clamp(min=0).unbind(1)
        start, end = head / 2 - before, 1 - tail + after
        return start + even * (end - start)
