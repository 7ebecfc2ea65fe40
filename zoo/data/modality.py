"""Tell what a file or a folder of frames holds."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from zoo.data.readers import images, keypoints
from zoo.data.readers.video import frames_at, probe
from zoo.data.track import MAX_SECONDS
from zoo.errors import BadClip
from zoo.files import visible_children

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv"}
    | {".flv", ".ts", ".mxf", ".3gp", ".ogv", ".gif"}
)
SUFFIXES = VIDEO_SUFFIXES | images.SUFFIXES | keypoints.SUFFIXES - keypoints.PLAIN_TEXT
WORDS = {
    **dict.fromkeys(("rgb", "color", "colour", "video", "videos"), "rgb"),
    **dict.fromkeys(("pose", "poses", "keypoints", "skeleton"), "pose"),
    "depth": "depth",
}
# As in `sample3_color.mp4` and `sample3_depth.mp4`.
TAG = re.compile(rf"[-_.]({'|'.join(WORDS)})$", re.IGNORECASE)
_THUMBNAIL = (32, 32)
_GREY_TOLERANCE = 2  # out of 255, for what compression adds


def members(folder: Path) -> list[Path]:
    """The files in a folder that the zoo can read, in natural order."""
    return [path for path in visible_children(folder) if path.suffix.lower() in SUFFIXES]


def clips_under(path: Path) -> list[Path]:
    """The clips at any depth of a folder. A file, or a folder of frames, is one clip."""
    if not path.is_dir():
        return [path]
    files, folders = members(path), [child for child in visible_children(path) if child.is_dir()]
    if files and not folders and _are_frames(files):
        return [path]
    found = [file for file in files if file.is_file()]
    return found + [
        clip for folder in folders if not folder.is_symlink() for clip in clips_under(folder)
    ]


def _are_frames(files: list[Path]) -> bool:
    suffixes = {file.suffix.lower() for file in files}
    if suffixes not in ({".npy"}, {".json"}):
        return suffixes <= images.SUFFIXES
    for file in files:
        with suppress(BadClip):
            return len(keypoints.read_keypoints([file]).points) == 1
    return False


def modality_of(path: Path) -> str:
    """`pose` by its suffix; `depth` by a `_depth` ending or 16-bit grey; or else `rgb`."""
    sample = next(iter(members(path)), path) if path.is_dir() else path
    suffix = sample.suffix.lower()
    if suffix in keypoints.SUFFIXES:
        return "pose"
    if (tag := TAG.search(path.stem)) and tag[1].lower() == "depth":
        return "depth"
    try:
        if suffix in (".png", ".tif", ".tiff", ".pgm") and images.is_deep_grey(sample):
            return "depth"
        if suffix in (".mkv", ".avi", ".mov") and probe(sample).deep_grey:
            return "depth"
    except (BadClip, OSError):
        pass  # reported with every other bad clip, when the clips are read
    return "rgb"


def shows_no_colour(path: Path) -> bool:
    """Judged by as much as one clip may hold. An unreadable file is reported when it is used."""
    files = (members(path) if path.is_dir() else []) or [path]
    try:
        if files[0].suffix.lower() in images.SUFFIXES:
            pictures = images.read_images(files, _THUMBNAIL)
        else:
            video = probe(files[0])
            frames = frames_at(video, video.times[video.times < MAX_SECONDS], _THUMBNAIL)
            pictures = np.stack([picture() for _, picture in frames])
    except (BadClip, OSError):
        return True
    return bool(np.ptp(pictures, axis=3).mean() < _GREY_TOLERANCE)
