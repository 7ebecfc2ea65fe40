"""NumPy arrays, never unpickled."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from zoo.data.readers.keypoints.result import MAX_BYTES, Keypoints
from zoo.data.track import Array
from zoo.errors import BadClip

_POINTS = ("points", "keypoints", "pose", "poses", "landmarks", "data")
_SCORES = ("scores", "keypoint_scores", "confidence", "confidences")
# Flat MediaPipe frames: the body's x, y, z and visibility, then the rest's x, y and z.
_BODY_FIRST = {1662: "mediapipe_holistic", 258: "mediapipe"}
_BODY_VALUES = 33 * 4


def read_npy(files: Sequence[Path]) -> Keypoints:
    arrays = [_load(file) for file in files]
    if len(arrays) > 1 or arrays[0].ndim == 1:
        if len({array.shape for array in arrays}) > 1 or arrays[0].ndim > 2:
            raise BadClip("its .npy files are not single frames of one shape")
        return _shaped(np.stack(arrays))
    return _shaped(arrays[0])


def read_npz(path: Path) -> Keypoints:
    """The points are its only array, or one with a usual name; others may describe them."""
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise BadClip(f"it unpacks to over the limit of {MAX_BYTES // 10**6} MB")
    with np.load(path, allow_pickle=False) as stored:
        names = [name for name in _POINTS if name in stored] or list(stored)
        if len(names) != 1:
            raise BadClip(
                f"it holds {', '.join(names)}; name the keypoints 'points', and only them"
            )
        points = stored[names[0]]
        if (scores := next((stored[n] for n in _SCORES if n in stored), None)) is not None:
            points = np.concatenate([points, scores.reshape(*points.shape[:-1], 1)], -1)
        read = _shaped(points)
        return Keypoints(
            read.points,
            str(stored["layout"]) if "layout" in stored else read.layout,
            (int(stored["width"]), int(stored["height"])) if "width" in stored else None,
            float(stored["fps"]) if "fps" in stored else None,
        )


def _load(path: Path) -> Array:
    try:
        # A header that promises more than the file holds touches no memory before it fails.
        with path.open("rb") as file:
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False), np.float32)
    except (ValueError, TypeError, MemoryError) as error:
        raise BadClip("not a whole NumPy array of numbers (pickles are never loaded)") from error


def _shaped(array: Array) -> Keypoints:
    if array.ndim == 2 and array.shape[1] in _BODY_FIRST:
        body, rest = array[:, :_BODY_VALUES], array[:, _BODY_VALUES:]
        parts = [body.reshape(len(array), 33, 4)[..., :3], rest.reshape(len(array), -1, 3)]
        return Keypoints(np.concatenate(parts, 1), _BODY_FIRST[array.shape[1]])
    if array.ndim == 4 and array.shape[1] == 1:  # one person a frame
        array = array[:, 0]
    points = array[None] if array.ndim == 2 else array
    if points.ndim != 3 or points.shape[2] not in (2, 3, 4):
        raise BadClip(f"expected an array of (frames, points, 2 to 4 axes), not {array.shape}")
    return Keypoints(points)
