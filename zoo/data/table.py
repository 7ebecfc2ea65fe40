"""A clip table from a CSV, TSV or Excel file."""

import math
import unicodedata
from pathlib import Path

from zoo.data.clips import MODALITIES, Clip, split_named, tidy
from zoo.data.modality import modality_of
from zoo.data.sheets import read_rows
from zoo.errors import ZooError, listed

_FILE_COLUMNS = (*MODALITIES, "path")


def read_table(path: Path) -> list[Clip]:
    rows = read_rows(
        path,
        lambda names: "label" in names and not names.isdisjoint(_FILE_COLUMNS),
        "'label' and one of 'rgb', 'depth', 'pose' or 'path'",
    )
    any_split = any(row.get("split") for _, row in rows)
    clips, problems = [], []
    first_row: dict[str, int] = {}
    for number, row in rows:
        try:
            clip = _clip(row, path.parent, any_split)
        except ValueError as error:
            problems.append(f"row {number}: {error}")
            continue
        if first_row.setdefault(clip.id, number) != number:
            problems.append(f"row {number}: '{clip.id}' is already in row {first_row[clip.id]}")
        clips.append(clip)
    if problems:
        raise ZooError(listed(f"{path} has rows that cannot be used", problems))
    return clips


def _clip(row: dict[str, str], root: Path, needs_split: bool) -> Clip:
    names = {column: row[column].replace("\\", "/") for column in _FILE_COLUMNS if row.get(column)}
    if not names:
        raise ValueError("no file is named")
    if not row["label"]:
        raise ValueError("the label is empty")
    files = {column: _located(root, name) for column, name in names.items()}
    if "path" in files:
        files.setdefault(modality_of(files["path"]), files.pop("path"))
    split = split_named(row.get("split", ""))
    if needs_split and split is None:
        raise ValueError(f"the split is '{row['split']}'; write train, val or test")
    start, end = (_number(row, column) for column in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise ValueError(f"the end, {end:g} s, is not after the start")
    width, height, fps = (_number(row, column) or None for column in ("width", "height", "fps"))
    if (width is None) != (height is None) or (width or 0) % 1 or (height or 0) % 1:
        raise ValueError("give width and height together, in whole pixels")
    cut = "" if start is None and end is None else f"@{start or 0:.10g}-{end or math.inf:.10g}"
    return Clip(
        id=tidy(row.get("id") or next(iter(names.values())) + cut),
        files=files,
        label=tidy(row["label"]),
        signer=tidy(row.get("signer", "")) or None,
        split=split,
        start=start,
        end=end,
        width=int(width) if width else None,
        height=int(height) if height else None,
        fps=fps,
        layout=row.get("layout", "").lower() or None,
    )


def _located(root: Path, name: str) -> Path:
    if name.isascii():
        return root / name
    # A table typed on one system can compose accents unlike the disk of another.
    forms = [root / name, *(root / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    return next((path for path in forms if path.exists()), forms[0])


def _number(row: dict[str, str], column: str) -> float | None:
    if not (text := row.get(column)):
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        unit = " of seconds" if column in ("start", "end") else ""
        raise ValueError(f"{column} is '{text}', which is not a number{unit}, 0 or more")
    return value
