import csv
import time
from pathlib import Path


def some_rows(table: Path, count: int, files=("rgb", "pose")) -> list[dict]:
    """Rows from all through the table, with absolute paths."""
    with table.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    chosen = [rows[n * len(rows) // count] for n in range(count)]
    return [row | {m: str(table.parent / row[m]) for m in files} for row in chosen]


def write_rows(path: Path, rows: list[dict]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def timed(work, *arguments, **options) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started
