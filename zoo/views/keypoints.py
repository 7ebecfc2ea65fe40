"""Keypoints as a graph of normalised joints."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from annotated_types import Interval
from torch import Tensor
from torch.nn import functional

from zoo.data.feeds.joints import Joints, JointsWithAnyFace
from zoo.pose.normalise import leads_with_left, mark_padding_missing, mirror_pose, normalise_pose
from zoo.pose.skeleton import (
    BODY,
    FACE,
    GROUPS,
    HAND,
    HANDS,
    INDEX,
    PARENT,
    SIDES,
    WITHOUT_FACE,
    bones_among,
    joint_indices,
    mirror_joint,
)
from zoo.registry.bounds import Fraction
from zoo.views import Inputs, View, pose_noise, uniform_noise
from zoo.views.canvas import crop_centre
from zoo.views.face import EXPRESSIVE, FaceShape

Feature = Literal[
    "position",
    "centred",
    "shape",
    "scaled_shape",
    "bones",
    "motion",
    "heading",
    "contact",
    "limbs",
    "limb_motion",
    "present",
    "confidence",
]

# Gains that bring hand shapes and motion, in shoulder widths, to about the range of positions.
_SHAPE_GAIN = 4
_MOTION_GAIN = 4
_CENTRED_GAIN = 2
_CONTACT_GAIN = 2
_CONTACT_REACH = 0.25  # the distance, in shoulder widths, over which `contact` falls to 1/e


class Keypoints(View):
    """`(B, T, J, C)`: the chosen `features` of each joint, zero where it is missing.

    The options from `affine` to `shift` are augmentations, which apply only in training.

    Args:
        joints: The group of joints that it gives.
        features: `position` is relative to the shoulders, `centred` to the joint's own mean, and
            `shape` to a hand's root. `scaled_shape` also gives every hand one size. `bones` is the
            direction from the parent joint, `motion` the step from the frame before, and `heading`
            its direction. `contact` is the nearness to the nose, and to the other hand's index tip
            and middle knuckle. `limbs` is the whole bone from the nearest joint of the group, and
            `limb_motion` its change from the frame before.
            `present` is 1, and `confidence` is the tracker's, or 1 if the data has none.
        axes: 2 for x and y, or 3 to include depth.
        right_handed: Whether to mirror the clips in which the left hand leads.
        affine: How far each clip is turned, stretched, zoomed and shifted.
        drift: How far each hand strays from its path, in shoulder widths.
        twist: How far each hand is turned and resized about its root.
        bend: How far each bone of a finger is bent and stretched.
        drop_hand: The longest share of a clip for which each hand is lost.
        drop_span: The longest share of a clip for which all joints are lost.
        drop_low: The share of clips that lose a hand whenever it sinks.
        drop_body: The share of clips that keep only their hands. Above 0, the model needs no body.
        centre_crop: The share of the signing space that is cut off the sides of half of the clips.
        shift: How far each clip is moved along x and y, in shoulder widths.
        face: Whether 30 points of the brows and lips follow the other joints. Their `shape` is
            that of `FaceShape`. They are missing in clips without a face.
    """

    own: Tensor
    parents: Tensor
    roots: Tensor
    limb_starts: Tensor
    parts: Tensor
    touched: Tensor

    def __init__(
        self,
        joints: Literal[
            "upper_body", "arms", "sparse", "hands", "palms", "whole_body"
        ] = "upper_body",
        features: Sequence[Feature] = ("position", "shape", "bones", "motion", "present"),
        axes: Annotated[int, Interval(ge=2, le=3)] = 3,
        right_handed: bool = False,
        affine: Fraction = 0.0,
        drift: Fraction = 0.0,
        twist: Fraction = 0.0,
        bend: Fraction = 0.0,
        drop_hand: Fraction = 0.0,
        drop_span: Fraction = 0.0,
        drop_low: Fraction = 0.0,
        drop_body: Fraction = 0.0,
        centre_crop: Annotated[float, Interval(ge=0, le=0.9)] = 0.0,
        shift: Fraction = 0.0,
        face: bool = False,
    ) -> None:
        super().__init__()
        if not features or len(set(features)) < len(features):
            raise ValueError("features needs at least one entry, and none twice")
        self.feeds = {"pose": JointsWithAnyFace() if face else Joints()}
        self.joints = GROUPS[joints] + EXPRESSIVE * face
        self.features, self.axes, self.shift = features, axes, shift
        self.face_shape = FaceShape() if face else None
        self.right_handed, self.drop_body, self.centre_crop = right_handed, drop_body, centre_crop
        # The shoulders give the scale, unless training also shows the hands without them.
        own = (*GROUPS[joints], *FACE * face, "left_shoulder", "right_shoulder")
        touched = [each for name in self.joints for each in _touched(name)]
        own = (*own, *sorted({*touched} - {*own}) * ("contact" in features))
        self.needed_joints = tuple(name for name in own if name in HANDS or not drop_body)
        self.noise = pose_noise.choose_changes(
            drop_low=drop_low,
            bend=bend,
            twist=twist,
            drift=drift,
            affine=affine,
            drop_hand=drop_hand,
            drop_span=drop_span,
        )
        starts = {self.joints[end]: self.joints[start] for start, end in bones_among(self.joints)}
        for role, rows in {
            "own": joint_indices(self.joints),
            "parents": joint_indices(PARENT.get(name, name) for name in self.joints),
            "roots": [_root(name) for name in self.joints],
            "limb_starts": joint_indices(starts.get(name, name) for name in self.joints),
            "parts": [(name in HANDS) + (name in HAND["right"]) for name in self.joints],
            "touched": joint_indices(touched),
        }.items():
            self.register_buffer(role, torch.tensor(rows), persistent=False)

    def forward(self, inputs: Inputs, mask: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor]:
        pose = mark_padding_missing(inputs["pose"], mask)
        if self.training and self.drop_body:
            pose = pose_noise.hide_body(pose, self.drop_body)
        if self.right_handed:
            mirror = leads_with_left(pose, mirror)
        pose = mirror_pose(pose, mirror)
        points = normalise_pose(pose)
        if self.training and self.centre_crop:
            points = crop_centre(points, self.centre_crop)
        # Time last, as `(B, 3, J, T)`: vector code is slow along an axis of length three.
        points = points.permute(0, 3, 2, 1).contiguous()
        for change, amount in self.noise if self.training else ():
            points = change(points, mask, amount)
        if self.training and self.shift:
            points[:, :2] += uniform_noise(points, self.shift, 2, 1, 1)
        points = points[:, : self.axes]
        own = points.index_select(2, self.own)
        # Stored as `(J, C, B, T)`, which a linear layer multiplies without another copy.
        parts = [self._feature(name, own, points, pose).transpose(0, 2) for name in self.features]
        return torch.cat(parts, 1).nan_to_num_(0, 0, 0).permute(2, 3, 0, 1), mask

    def _feature(self, name: Feature, own: Tensor, points: Tensor, pose: Tensor) -> Tensor:
        """`(B, channels, J, T)`, from the view's `own` joints, all `points` and the raw `pose`."""
        match name:
            case "position":
                return own
            case "centred":
                return (own - own.nanmean(3, keepdim=True)).mul_(_CENTRED_GAIN)
            case "shape":
                return self._shapes(own, points, _SHAPE_GAIN)
            case "scaled_shape":
                return self._shapes(own, points, _gains(points).index_select(2, self.parts))
            case "bones":
                return _direction(own - points.index_select(2, self.parents))
            case "motion":
                return _steps(own).mul_(_MOTION_GAIN)
            case "heading":
                return _direction(_steps(own))
            case "contact":
                others = points.index_select(2, self.touched).unflatten(2, (own.shape[2], -1))
                distances = (others - own[:, :, :, None]).square_().sum(1).sqrt_().transpose(1, 2)
                return distances.div_(-_CONTACT_REACH).exp_().mul_(_CONTACT_GAIN)
            case "limbs":
                return own - points.index_select(2, self.limb_starts)
            case "limb_motion":
                return _steps(self._feature("limbs", own, points, pose)).mul_(_MOTION_GAIN)
            case "present":
                return own[:, :1] * 0 + 1  # NaN where missing, like the rest
            case "confidence":
                return own[:, :1] * 0 + pose[..., 3:].index_select(2, self.own).permute(0, 3, 2, 1)

    def _shapes(self, own: Tensor, points: Tensor, gain: Tensor | float) -> Tensor:
        shapes = (own - points.index_select(2, self.roots)).mul_(gain)
        if not self.face_shape:
            return shapes
        face = self.face_shape(points[:, :2, WITHOUT_FACE:].transpose(0, 2)).transpose(0, 2)
        face = functional.pad(face, (0, 0, 0, 0, 0, self.axes - 2))  # it has no depth
        return torch.cat([shapes[:, :, : -len(EXPRESSIVE)], face], 2)

    def for_display(self, inputs: Inputs, seen: Tensor, heat: Tensor) -> tuple[Tensor, Tensor]:
        """Joints where they were and by their true side, whatever the features and the mirror."""
        pose = inputs["pose"]
        if self.right_handed and leads_with_left(pose, pose.new_zeros(1, dtype=torch.bool)):
            heat = heat[:, [self.joints.index(mirror_joint(name)) for name in self.joints]]
        return normalise_pose(pose).index_select(2, self.own).nan_to_num(0), heat


def _steps(points: Tensor) -> Tensor:
    return points - torch.cat([points[..., :1], points[..., :-1]], 3)


def _direction(vectors: Tensor) -> Tensor:
    # The constant damps the direction of a tremor, or of a bone that points at the camera.
    return vectors * (vectors.square().sum(1, keepdim=True) + 4e-4).rsqrt()


def _gains(points: Tensor) -> Tensor:
    """`(B, 1, 3, T)`: the usual gain for the body, and for each hand what makes its size 1."""
    hands = points[:, :, len(BODY) : WITHOUT_FACE].unflatten(2, (len(SIDES), -1))
    sizes = (hands - hands[:, :, :, :1]).square().sum(1, keepdim=True).nanmean(3).sqrt()
    return functional.pad(1 / (sizes + 1e-3), (0, 0, 1, 0), value=_SHAPE_GAIN)


def _touched(name: str) -> tuple[str, ...]:
    """The joints that `contact` measures from this one."""
    other = "left" if name.startswith("right") else "right"
    return "nose", f"{other}_index4", f"{other}_middle1"


def _root(name: str) -> int:
    """A hand joint's root; for the rest of an arm, its shoulder."""
    side = name.partition("_")[0]
    if side not in SIDES:
        return INDEX["neck"]
    return INDEX[HAND[side][0] if name in HAND[side] else f"{side}_shoulder"]
