"""Kinect skeletons."""

from pathlib import Path

import numpy as np

from zoo.data.readers.keypoints.result import Keypoints
from zoo.data.sheets import read_text
from zoo.errors import BadClip
from zoo.pose.layouts import LAYOUTS, Layout
from zoo.pose.people import follow_signer
from zoo.pose.skeleton import twin

_FPS = 30.0
_V2_FIELDS = (
    *("SpineBase", "SpineMid", "Neck", "Head"),
    *(j + side for side in ("Left", "Right") for j in ("Shoulder", "Elbow", "Wrist", "Hand")),
    *(j + side for side in ("Left", "Right") for j in ("Hip", "Knee", "Ankle", "Foot")),
    "SpineShoulder",
    *(j + side for side in ("Left", "Right") for j in ("HandTip", "Thumb")),
)
# Pixels must stay where they are in Kinect's mirrored video, so the names change sides instead.
_V1_IN_PIXELS = Layout(tuple(map(twin, LAYOUTS["kinect_v1"].joints)), wrists_are_hand_roots=True)


def read_ntu(path: Path) -> Keypoints:
    """NTU RGB+D's text: each frame has a count of bodies, and each body a line a joint."""
    lines = iter(path.read_text().splitlines())
    frames = []
    for _ in range(int(next(lines))):
        bodies = []
        for _ in range(int(next(lines))):
            next(lines)  # the body's id and state
            joints = [next(lines).split()[:3] for _ in range(int(next(lines)))]
            bodies.append(np.array(joints, np.float32))
        frames.append(bodies)
    return Keypoints(follow_signer(frames, (len(_V2_FIELDS), 3)), "kinect_v2", fps=_FPS)


def read_mat(path: Path) -> Keypoints:
    """BosphorusSign22k's struct `skeleton`, whose field for each joint starts with x, y, z."""
    from scipy.io import loadmat

    skeleton = loadmat(path, simplify_cells=True, variable_names=["skeleton"]).get("skeleton")
    if not isinstance(skeleton, dict) or not skeleton.keys() >= set(_V2_FIELDS):
        raise BadClip("it needs a struct 'skeleton' with Kinect v2's joints, such as HandLeft")
    joints = [np.atleast_2d(skeleton[field])[:, :3] for field in _V2_FIELDS]
    return Keypoints(np.stack(joints, 1), "kinect_v2", fps=_FPS)


def read_rows(path: Path) -> Keypoints:
    """A line of numbers for each frame: x, y and z of each joint, or ChaLearn's nine values."""
    lines = read_text(path).replace(",", " ").replace(";", " ").splitlines()
    rows = np.array([line.split() for line in lines if line.strip()], np.float32, ndmin=2)
    if rows.shape[1] == 20 * 9:
        return Keypoints(rows.reshape(-1, 20, 9)[..., 7:], _V1_IN_PIXELS, (640, 480))
    if rows.shape[1] not in (20 * 3, 25 * 3):
        raise BadClip(f"a Kinect row has 60, 75 or 180 numbers, not {rows.shape[1]}")
    layout = "kinect_v1" if rows.shape[1] == 60 else "kinect_v2"
    return Keypoints(rows.reshape(len(rows), -1, 3), layout)
