"""The clip: one row of a dataset."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

MODALITIES = ("rgb", "depth", "pose")
SPLITS = ("train", "val", "test")
_SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Source = Path | tuple[Path, ...]
"""A file, a folder of frames, or still images in order."""


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    files: Mapping[str, Source]
    label: str = ""
    signer: str | None = None
    split: str | None = None
    start: float | None = None
    end: float | None = None
    # What a keypoint file or a folder of frames may not say about itself.
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    layout: str | None = None
    usual_layout: str | None = None
    """Settles which layout it is when several fit, but does not rule others out."""


def habits_of(clips: Sequence[Clip]) -> dict[str, Any]:
    """The most common values of what a bare keypoint file does not say about itself."""
    usual = Counter((clip.width, clip.height, clip.fps, clip.layout) for clip in clips)
    habits = dict(
        zip(("width", "height", "fps", "layout"), usual.most_common(1)[0][0], strict=True)
    )
    # Training took a clip without a size to be square, so evaluation must not give it one.
    return habits if all(clip.width for clip in clips) else habits | {"width": None, "height": None}


def with_habits(clip: Clip, habits: Mapping[str, Any]) -> Clip:
    """Assume a model's training habits for what nothing else says about this clip."""
    if not clip.width and "rgb" not in clip.files:
        clip = replace(clip, width=habits.get("width"), height=habits.get("height"))
    return replace(clip, fps=clip.fps or habits.get("fps"), usual_layout=habits.get("layout"))


def split_named(spelling: str) -> str | None:
    return _SPLIT_SPELLINGS.get(spelling.strip().lower())


def tidy(text: str) -> str:
    """One form for text that looks the same: macOS decomposes accents, and people add spaces."""
    return unicodedata.normalize("NFC", text).strip()


def look_alikes(labels: Iterable[str]) -> list[str]:
    """Groups of labels that differ only in letter case, spacing, underscores or hyphens."""
    alike = defaultdict(list)
    for label in labels:
        plain = unicodedata.normalize("NFKC", label).casefold()
        alike[re.sub(r"[\s_\-\u200b-\u200f]", "", plain)].append(f"'{label}'")
    return [" and ".join(group) for group in alike.values() if len(group) > 1]
