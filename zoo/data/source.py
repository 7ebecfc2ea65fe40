"""The DATA argument: a table, a folder or a public dataset, and the options that go with it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, cast

from zoo.data import sheets
from zoo.data.clips import Clip
from zoo.data.datasets import DATASETS, read_dataset
from zoo.data.folders import read_folder
from zoo.data.mixing import mixed
from zoo.data.readers.images import SUFFIXES as IMAGES
from zoo.data.splits import at_random
from zoo.data.table import read_table
from zoo.errors import ZooError, unknown
from zoo.files import PathLike

Data = PathLike | Sequence[PathLike]
"""One dataset, or several to be mixed."""

_PROTOCOLS = ("signer", "random")


class DataOptions(TypedDict, total=False):
    pattern: str | None
    """Where the clips are in a folder, such as `{signer}/{label}/*`."""
    layout: str | None
    """The keypoint layout, where the number of points does not settle it."""
    protocol: str | None
    """`signer`, the default, keeps the data's splits or holds out signers.

    `random` ignores both.
    """
    runs: int | None
    """Join this many consecutive still images of one signer and sign into one clip."""
    skip_bad: bool
    """Go on without missing or broken clips, and record which in the results."""


def read_clips(data: Data, options: DataOptions) -> list[Clip]:
    if isinstance(data, str) or not isinstance(data, Sequence):
        return _read_one(data, options)
    if not data:
        raise ZooError("name at least one dataset")
    datasets = [_read_one(each, options) for each in data]
    return mixed(data, datasets) if len(data) > 1 else datasets[0]


def _read_one(data: PathLike, options: DataOptions) -> list[Clip]:
    if wrong := options.keys() - DataOptions.__optional_keys__:
        raise TypeError(f"unexpected arguments: {', '.join(sorted(wrong))}")
    path = Path(data).expanduser()
    name, _, root = str(data).partition(":")
    if root and not path.exists() and re.fullmatch(r"[\w-]{2,}", name):
        if name.lower() not in DATASETS:
            raise ZooError(unknown("dataset", name, DATASETS))
        clips = read_dataset(name.lower(), Path(root).expanduser())
    elif path.is_dir():
        clips = read_folder(path, options.get("pattern"))
    elif not path.exists():
        raise ZooError(f"{data}: no such table or folder")
    elif path.suffix.lower() not in sheets.SUFFIXES:
        raise ZooError(f"{data}: give a folder, or a table as .csv, .tsv or .xlsx")
    elif options.get("pattern"):
        raise ZooError(f"--pattern describes a folder, but {data} is a table")
    else:
        clips = read_table(path)
    if not clips:
        raise ZooError(f"{data} lists no clips")
    # `Ana` and `ana` taken for two people would put one signer on both sides of a split.
    spelling: dict[str, str] = {}
    clips = [
        replace(
            clip,
            signer=clip.signer and spelling.setdefault(clip.signer.casefold(), clip.signer),
            layout=clip.layout or options.get("layout"),
        )
        for clip in clips
    ]
    if length := options.get("runs"):
        clips = in_runs(clips, length)
    if (protocol := options.get("protocol") or "signer") not in _PROTOCOLS:
        raise ZooError(unknown("protocol", protocol, _PROTOCOLS))
    return at_random(clips) if protocol == "random" else clips


def in_runs(clips: Sequence[Clip], length: int) -> list[Clip]:
    """A sign's last run may be shorter, so that no image is left out."""
    stills = defaultdict(list)
    for clip in clips:
        if not all(isinstance(f, Path) and f.suffix.lower() in IMAGES for f in clip.files.values()):
            raise ZooError(f"--runs joins still images, but {clip.id} is not one")
        stills[clip.label, clip.signer, clip.split, tuple(clip.files)].append(clip)
    runs = (
        group[n : n + length] for group in stills.values() for n in range(0, len(group), length)
    )
    return [
        replace(
            run[0],
            id=f"{run[0].id}+{len(run) - 1}",
            files={m: tuple(cast(Path, each.files[m]) for each in run) for m in run[0].files},
        )
        for run in runs
    ]
