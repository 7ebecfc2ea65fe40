"""The DATA argument: a table or a folder, and the options that go with it."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from zoo.data import sheets
from zoo.data.clips import Clip
from zoo.data.folders import read_folder
from zoo.data.table import read_table
from zoo.errors import ZooError
from zoo.files import PathLike


class DataOptions(TypedDict, total=False):
    pattern: str | None
    """Where the clips are in a folder, such as `{signer}/{label}/*`."""
    layout: str | None
    """The keypoint layout, where the number of points does not settle it."""
    skip_bad: bool
    """Go on without missing or broken clips, and record which in the results."""


def read_clips(data: PathLike, options: DataOptions) -> list[Clip]:
    if wrong := options.keys() - DataOptions.__optional_keys__:
        raise TypeError(f"unexpected arguments: {', '.join(sorted(wrong))}")
    path = Path(data).expanduser()
    if path.is_dir():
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
    return [
        replace(
            clip,
            signer=clip.signer and spelling.setdefault(clip.signer.casefold(), clip.signer),
            layout=clip.layout or options.get("layout"),
        )
        for clip in clips
    ]
