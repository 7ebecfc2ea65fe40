"""A clip table from a tree of folders."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from zoo.data.clips import Clip, split_named, tidy
from zoo.data.modality import SUFFIXES, TAG, VIDEO_SUFFIXES, WORDS, members, modality_of
from zoo.errors import ZooError, unknown
from zoo.files import visible_children

log = logging.getLogger(__name__)

_FIELDS = ("label", "signer", "split", "modality")
_EXAMPLE = "--pattern '{signer}/{label}/*'"


def read_folder(root: Path, pattern: str | None = None) -> list[Clip]:
    """Clips at `LABEL/clip`, under `train/ val/ test/` if they exist, or where `pattern` says."""
    pattern = pattern or _usual_pattern(root)
    levels = [_level(part) for part in re.split(r"[/\\]", pattern.strip("/"))]
    if "{label}" not in pattern:
        raise ZooError(f"the pattern '{pattern}' needs {{label}}, as in {_EXAMPLE}")
    clips: dict[tuple[str, ...], Clip] = {}
    unread: Counter[str] = Counter()
    for path, fields in _matches(root, levels, {}):
        if path.suffix.lower() not in SUFFIXES and not path.is_dir():
            unread[path.suffix or path.name] += 1
            continue
        clip = _clip(root, path, fields)
        ((modality, _),) = clip.files.items()
        # Files that differ only in their modality are one clip.
        parts = [*path.relative_to(root).parts[:-1], TAG.sub("", path.stem)]
        key = tuple(part for part in parts if part != fields.get("modality"))
        if key in clips and modality not in clips[key].files:
            clips[key] = replace(clips[key], files={**clips[key].files, **clip.files})
        else:
            clips[(*key, path.name) if key in clips else key] = clip
    if unread:
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in unread.items())
        log.warning(f"Left out of {root}, as not in a format for clips: {kinds}.")
    if not clips:
        raise ZooError(f"{root} has no clips at {pattern}; give a table, or one like {_EXAMPLE}")
    return list(clips.values())


def _usual_pattern(root: Path) -> str:
    folders = [child for child in visible_children(root) if child.is_dir()]
    # Most, and not any: TRAIN and TEST are signs too.
    has_splits = 2 * sum(bool(split_named(folder.name)) for folder in folders) > len(folders)
    return "{split}/{label}/*" if has_splits else "{label}/*"


def _level(part: str) -> re.Pattern[str]:
    pieces = []
    for piece in re.split(r"(\{\w*\}|\*)", part):
        if piece.startswith("{") and piece[1:-1] not in _FIELDS:
            raise ZooError(unknown("pattern field", piece[1:-1], _FIELDS))
        field = f"(?P<{piece[1:-1]}>.+?)" if piece.startswith("{") else re.escape(piece)
        pieces.append(".*?" if piece == "*" else field)
    try:
        return re.compile("".join(pieces), re.IGNORECASE)
    except re.error as error:
        raise ZooError(f"'{part}' in the pattern names a field twice") from error


def _matches(
    folder: Path, levels: list[re.Pattern[str]], fields: dict[str, str]
) -> Iterator[tuple[Path, dict[str, str]]]:
    for path in visible_children(folder):
        is_folder = path.is_dir()
        names = [path.name] if is_folder else [path.stem, path.name]
        if not (match := next(filter(None, map(levels[0].fullmatch, names)), None)):
            continue
        found = fields | match.groupdict()
        if levels[1:]:
            if is_folder:
                yield from _matches(path, levels[1:], found)
            elif path.suffix.lower() in VIDEO_SUFFIXES | {".npy", ".npz", ".pose"}:
                log.warning(f"{path} is left out, since it is not in a sign's folder.")
        else:
            yield path, found


def _clip(root: Path, path: Path, fields: dict[str, str]) -> Clip:
    if path.is_dir():
        inside = members(path)
        if not inside or any(file.suffix.lower() in VIDEO_SUFFIXES for file in inside):
            raise ZooError(
                f"{path} should be one clip, but is not a folder of frames; "
                f"describe the tree, as in {_EXAMPLE}"
            )
    split, modality = fields.get("split"), fields.get("modality")
    if split and not split_named(split):
        raise ZooError(f"{path}: the split is '{split}', not train, val or test")
    if modality and modality.lower() not in WORDS:
        raise ZooError(f"{path}: {unknown('modality', modality, WORDS)}")
    return Clip(
        id=tidy(path.relative_to(root).as_posix()),
        files={WORDS[modality.lower()] if modality else modality_of(path): path},
        label=tidy(fields["label"]),
        signer=tidy(fields["signer"]) if "signer" in fields else None,
        split=split_named(split or ""),
    )
