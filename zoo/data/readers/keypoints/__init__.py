"""Keypoint files, chosen by suffix."""

from collections.abc import Callable, Sequence
from pathlib import Path

from zoo.data.readers.keypoints import arrays, jsons, kinect, landmarks
from zoo.data.readers.keypoints.result import MAX_BYTES, Keypoints
from zoo.errors import BadClip, ZooError

_READERS: dict[str, Callable[[Sequence[Path]], Keypoints]] = {
    ".npy": arrays.read_npy,
    ".npz": lambda files: arrays.read_npz(*files),
    ".json": jsons.read_json,
    ".pose": lambda files: landmarks.read_pose(*files),
    ".parquet": lambda files: landmarks.read_parquet(*files),
    ".skeleton": lambda files: kinect.read_ntu(*files),
    ".mat": lambda files: kinect.read_mat(*files),
    ".csv": lambda files: kinect.read_rows(*files),
    ".txt": lambda files: kinect.read_rows(*files),
}
SUFFIXES = frozenset(_READERS)
PLAIN_TEXT = frozenset({".csv", ".txt"})
"""Keypoints only when a table or a command names them. In a folder they are usually notes."""


def read_keypoints(files: Sequence[Path]) -> Keypoints:
    """One file, or one `.npy` or `.json` file for each frame."""
    suffixes = {file.suffix.lower() for file in files}
    if not suffixes <= SUFFIXES:
        raise BadClip(f"not a keypoint format; these are: {', '.join(sorted(SUFFIXES))}")
    if len(files) > 1 and suffixes not in ({".npy"}, {".json"}):
        raise BadClip("a folder of keypoints must hold one .npy or one .json file for each frame")
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise BadClip(f"it is over the limit of {MAX_BYTES // 10**6} MB of keypoints")
    try:
        read = _READERS[suffixes.pop()](files)
    except ZooError:
        raise
    except Exception as error:  # each format's library fails in its own way on a damaged file
        raise BadClip(f"not a readable {files[0].suffix} keypoint file ({error})") from error
    if not len(read.points):
        raise BadClip("it has no frames")
    return read
