"""How each keypoint format orders its points, and the way from there to the common skeleton."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from zoo.errors import BadClip, unknown
from zoo.pose.hands import sided
from zoo.pose.skeleton import BODY, DERIVED, FACE, HAND, HANDS, JOINTS, SIDES, indices

Points = NDArray[np.float32]

# Tracked points stray outside the picture, but never by this many frame sizes.
_LARGEST_FRACTION = 8
_DERIVED_AND_SOURCES = np.array(
    indices([*DERIVED, *(names[end] for end in (0, -1) for names in DERIVED.values())])
)


@dataclass(frozen=True)
class Layout:
    joints: tuple[str, ...]
    """The skeleton's name for each point, or `-` for one that it does not use."""
    third: Literal["ignored", "confidence", "metres", "as_is"] = "ignored"
    """What follows x and y. Depth guessed from one image is too unlike a sensor's to keep."""
    hands_are_sided: bool = True
    wrists_are_hand_roots: bool = False


def _names(text: str) -> tuple[str, ...]:
    """Expand `*hip` to the left and right hip."""
    words = text.split()
    return tuple(n for w in words for n in ([f"{s}_{w[1:]}" for s in SIDES] if "*" in w else [w]))


def _limb(side: str, text: str) -> tuple[str, ...]:
    return tuple(f"{side}_{word}" for word in text.split())


_MEDIAPIPE_BODY = _names(
    "nose - left_eye - - right_eye - *ear - - *shoulder *elbow *wrist - - - - - - "
    "*hip *knee *ankle *heel *big_toe"
)
# The mesh vertex nearest to each of the 68 face landmarks.
_MESH_VERTICES = (
    *(162, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 389),
    *(71, 63, 105, 66, 107, 336, 296, 334, 293, 301, 168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
)
MESH = tuple(FACE[_MESH_VERTICES.index(v)] if v in _MESH_VERTICES else "-" for v in range(468))
_COCO_BODY = _names("nose *eye *ear *shoulder *elbow *wrist *hip *knee *ankle")
_COCO_FEET = tuple(name for side in SIDES for name in _limb(side, "big_toe small_toe heel"))
_OPENPOSE_18 = tuple(name for name in BODY[:19] if name != "pelvis")
# Kinect's one hand point is the middle of the palm, and its head stands in for the nose.
_KINECT_V1 = (
    *_names("pelvis - neck nose"),
    *(name for side in SIDES for name in _limb(side, "shoulder elbow wrist middle1")),
    *(name for side in SIDES for name in _limb(side, "hip knee ankle big_toe")),
)
_KINECT_V2 = (
    *("-" if name == "neck" else name for name in _KINECT_V1),
    "neck",
    *(name for side in SIDES for name in _limb(side, "middle4 thumb4")),
)

LAYOUTS = {
    "skeleton": Layout(BODY + HANDS, "as_is"),
    "mediapipe": Layout(_MEDIAPIPE_BODY + HANDS),
    "mediapipe_body": Layout(_MEDIAPIPE_BODY),
    "mediapipe_holistic": Layout(_MEDIAPIPE_BODY + MESH + HANDS),
    "kaggle": Layout(MESH + HAND["left"] + _MEDIAPIPE_BODY + HAND["right"]),
    "two_hands": Layout(HANDS, hands_are_sided=False),
    "one_hand": Layout(HAND["right"]),
    "openpose": Layout(BODY + FACE + HANDS, "confidence"),
    "openpose_hands": Layout(BODY + HANDS, "confidence"),
    "openpose_body": Layout(BODY, "confidence"),
    "openpose_18": Layout(_OPENPOSE_18, "confidence"),
    "coco_wholebody": Layout(_COCO_BODY + _COCO_FEET + FACE[:68] + HANDS, "confidence"),
    "coco": Layout(_COCO_BODY, "confidence"),
    "kinect_v1": Layout(_KINECT_V1, "metres", wrists_are_hand_roots=True),
    "kinect_v2": Layout(_KINECT_V2, "metres", wrists_are_hand_roots=True),
}


def layout_of(points: Points, name: Layout | str | None = None, usual: str | None = None) -> Layout:
    """The named layout, or the only one that has as many points as this array."""
    if isinstance(name, Layout):
        return name
    count = points.shape[1]
    if name is not None and name not in LAYOUTS:
        raise BadClip(unknown("layout", name, LAYOUTS))
    candidates = [name] if name else [n for n in LAYOUTS if n != "skeleton"]
    names = [n for n in candidates if len(LAYOUTS[n].joints) == count]
    if usual and usual in names:
        return LAYOUTS[usual]
    if len(names) == 1:
        return LAYOUTS[names[0]]
    if names:
        raise BadClip(f"{count} points could be {' or '.join(names)}; name one with --layout")
    known = ", ".join(f"{n} ({len(LAYOUTS[n].joints)})" for n in candidates)
    raise BadClip(f"{count} points a frame fit none of these layouts: {known}")


def to_skeleton(points: Points, layout: Layout, size: tuple[int, int] | None = None) -> Points:
    """Map `(frames, points, axes)` onto the common skeleton. `size` is (width, height)."""
    if layout.third == "as_is" and points.shape[2] != 4:
        raise BadClip("the skeleton layout has four values a point")
    with torch.inference_mode():
        pose = placed(torch.from_numpy(points.astype(np.float32))[None], layout, size)
        if not layout.hands_are_sided:
            pose = torch.from_numpy(sided(pose[0].numpy()))[None]
        return with_derived_joints(pose)[0].numpy()


def placed(points: Tensor, layout: Layout, size: tuple[int, int] | None) -> Tensor:
    """From `(B, T, points, axes)` to `(B, T, joints, 4)`."""
    own = points if layout.third == "as_is" else _in_common_units(points, layout, size or (1, 1))
    padded = functional.pad(own, (0, 0, 0, 1), value=torch.nan)
    return padded.index_select(2, torch.from_numpy(_sources(layout)))


def with_derived_joints(pose: Tensor) -> Tensor:
    rows = torch.from_numpy(_DERIVED_AND_SOURCES)
    own, first, second = pose.index_select(2, rows).chunk(3, 2)
    filled = torch.where(own.isnan(), (first + second) / 2, own)
    return pose.index_copy(2, rows[: len(DERIVED)], filled)


def _in_common_units(points: Tensor, layout: Layout, size: tuple[int, int]) -> Tensor:
    metric = layout.third == "metres" and points.shape[3] > 2
    scored = layout.third == "confidence" and points.shape[3] > 2
    x, y = points[..., 0], points[..., 1]
    z = points[..., 2] if metric else torch.zeros_like(x)
    confidence = points[..., -1].clamp(0, 1) if scored else torch.ones_like(x)
    reach = x.abs() + y.abs() + z.abs()
    found = (reach > 0) & (reach < torch.inf) & (confidence > 0)
    if metric:
        x, y = -x, -y  # Kinect is mirrored, and its y points up
    else:
        large = (found & (reach > 2 * _LARGEST_FRACTION)).sum((1, 2), keepdim=True)
        in_pixels = 2 * large > found.sum((1, 2), keepdim=True)
        x = x * torch.where(in_pixels, 1 / size[1], size[0] / size[1])
        y = y * torch.where(in_pixels, 1 / size[1], 1.0)
    return torch.where(found[..., None], torch.stack([x, y, z, confidence], 3), torch.nan)


@cache
def _sources(layout: Layout) -> NDArray[np.intp]:
    """Each joint's place in the layout, or the place after the last if it has none."""
    places = {name: place for place, name in enumerate(layout.joints)}
    if layout.wrists_are_hand_roots:
        places |= {HAND[side][0]: places[f"{side}_wrist"] for side in SIDES}
    return np.array([places.get(name, len(layout.joints)) for name in JOINTS])
