"""Tell what a file or a folder of frames holds."""

import re
from pathlib import Path

from zoo.data.readers import images, keypoints
from zoo.data.readers.video import probe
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


def members(folder: Path) -> list[Path]:
    """The files in a folder that the zoo can read, in natural order."""
    return [path for path in visible_children(folder) if path.suffix.lower() in SUFFIXES]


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
