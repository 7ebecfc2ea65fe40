"""How each keypoint format orders its points, and the way from there to the common skeleton."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from zoo.errors import BadClip, unknown
from zoo.pose.hands import sided
from zoo.pose.skeleton import BODY, DERIVED, FACE, HAND, HANDS, INDEX, JOINTS, SIDES, indices

Points = NDArray[np.float32]

# Tracked points stray outside the picture, but never by this many frame sizes.
_LARGEST_FRACTION = 8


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
    if layout.third == "as_is":
        if points.shape[2] != 4:
            raise BadClip("the skeleton layout has four values a point")
        faceless = ((0, 0), (0, len(FACE)), (0, 0))
        return np.pad(points.astype(np.float32), faceless, constant_values=np.nan)
    metric = layout.third == "metres" and points.shape[2] > 2
    own = np.zeros((*points.shape[:2], 4), np.float32)
    own[..., : 2 + metric] = points[..., : 2 + metric]
    scored = layout.third == "confidence" and points.shape[2] > 2
    own[..., 3] = points[..., -1].clip(0, 1) if scored else 1
    missing = ~np.isfinite(own).all(-1) | (own[..., :3] == 0).all(-1) | (own[..., 3] == 0)
    own[missing] = np.nan

    if metric:
        own[..., :2] *= -1  # Kinect is mirrored, and its y points up
    elif not missing.all():
        width, height = size or (1, 1)
        in_pixels = np.median(np.abs(own[~missing][:, :2])) > _LARGEST_FRACTION
        own[..., :2] *= 1 / height if in_pixels else np.array([width / height, 1], np.float32)

    pose = np.full((len(points), len(JOINTS), 4), np.nan, np.float32)
    used = [i for i, name in enumerate(layout.joints) if name != "-"]
    pose[:, indices(layout.joints[i] for i in used)] = own[:, used]
    if layout.wrists_are_hand_roots:
        pose[:, indices(HAND[side][0] for side in SIDES)] = pose[:, indices(_names("*wrist"))]
    if not layout.hands_are_sided:
        pose = sided(pose)
    for name, sources in DERIVED.items():
        absent = np.isnan(pose[:, INDEX[name], 0])
        pose[absent, INDEX[name]] = pose[absent][:, indices(sources)].mean(1)
    return pose
