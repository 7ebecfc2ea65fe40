"""Rows of text from CSV, TSV and Excel files, as people save them."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from zoo.data.clips import MODALITIES, tidy
from zoo.errors import ZooError
from zoo.files import unguarded

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx"})
MAX_BYTES = 500_000_000
_TITLE_ROWS = 50
_ONE_LINE_COLUMNS = {*MODALITIES, "path", "label", "signer", "split", "id"}

Row = tuple[int, dict[str, str]]
"""A row's number as a spreadsheet shows it, and its cells by lower-case column name."""


def read_text(path: Path) -> str:
    from charset_normalizer import from_path

    # Only encodings that identify themselves: a guess among code pages would garble labels.
    text = from_path(path, cp_isolation=["utf_8", "utf_16"], threshold=99).best()
    if text is None:
        raise ZooError(f"{path} is not Unicode text; save it as UTF-8 (in Excel, 'CSV UTF-8')")
    return str(text)


def read_rows(path: Path, is_header: Callable[[set[str]], bool], expected: str) -> list[Row]:
    """The non-empty rows under the first header that `is_header` accepts."""
    if not path.is_file():
        raise ZooError(f"{path}: no such file")
    if path.stat().st_size > MAX_BYTES:
        raise ZooError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a table")
    widest: list[str] = []
    try:
        for grid in _sheets(path) if path.suffix.lower() == ".xlsx" else _by_separator(path):
            numbered = enumerate(grid, 1)
            for _, cells in islice(numbered, _TITLE_ROWS):
                names = [tidy(cell).lower() for cell in cells]
                if is_header(set(names)):
                    return _rows(path, names, numbered)
                widest = max(widest, list(filter(None, names)), key=len)
    except csv.Error as error:
        raise ZooError(f"{path} is not a readable table: {error}") from error
    found = f"its columns are {', '.join(widest)[:200]}" if widest else "it is empty"
    raise ZooError(f"{path} needs a header with {expected}, but {found}")


def _rows(path: Path, names: list[str], numbered: Iterator[tuple[int, list[str]]]) -> list[Row]:
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise ZooError(f"{path} has more than one column named {' and '.join(twice)}")
    rows = []
    for number, raw in numbered:
        cells = [unguarded(cell.strip()) for cell in raw]
        if any("\n" in c for n, c in zip(names, cells, strict=False) if n in _ONE_LINE_COLUMNS):
            raise ZooError(
                f"{path}, row {number}: a cell runs over several lines; is a quote left open?"
            )
        if any(cells[len(names) :]):
            raise ZooError(
                f"{path}, row {number}: more cells than the header has; "
                "put quotes around text that contains the separator"
            )
        if any(cells) and [cell.lower() for cell in cells] != names:
            rows.append((number, dict(zip(names, cells + [""] * len(names), strict=False))))
    return rows


def _by_separator(path: Path) -> Iterator[Iterator[list[str]]]:
    text = read_text(path)
    for separator in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _sheets(path: Path) -> Iterator[Iterator[list[str]]]:
    from openpyxl import load_workbook

    try:
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (BadZipFile, KeyError) as error:
        raise ZooError(f"{path} is not a readable Excel workbook") from error
    for sheet in workbook.worksheets:
        yield ([_as_shown(cell.value, cell.number_format) for cell in row] for row in sheet.rows)


def _as_shown(value: object, number_format: str | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        padded = number_format and set(number_format) == {"0"}
        return str(int(value)).zfill(len(number_format or "") if padded else 0)
    return "" if value is None else str(value)
