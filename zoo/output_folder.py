"""Output folders that know what they hold, so that results are never overwritten or mixed."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zoo.errors import ZooError
from zoo.files import read_json, to_json, visible_children, write

_SECONDS_FOR_A_KILLED_JOB_TO_END = 10


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """The operating system frees this lock when its process dies, however that happens."""
    try:
        held = FileLock(folder / ".lock").acquire(timeout=_SECONDS_FOR_A_KILLED_JOB_TO_END)
    except Timeout as error:
        raise ZooError(f"another process is working in {folder}") from error
    with held:
        yield


def format_of(folder: Path, kind: str) -> int | None:
    """The format of the work that a folder already holds."""
    marker = folder / f"{kind}.json"
    found = read_json(marker) if marker.exists() else {}
    return found["format"] if len(found) > 1 else None


def claim(
    folder: Path,
    kind: str,
    version: int,
    identity: Mapping[str, Any],
    upgraded: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> None:
    """Mark an empty folder as this `kind` of work, or check that it holds the very same work.

    `upgraded` puts what an earlier format recorded in today's terms.
    """
    marker = folder / f"{kind}.json"
    wanted = json.loads(to_json(identity))
    if folder.exists() and not folder.is_dir():
        raise ZooError(f"{folder} is a file; choose a folder for --out")
    # Listed first: another rank of this job may be writing the marker right now.
    occupied = folder.exists() and visible_children(folder)
    if occupied and not marker.exists():
        raise ZooError(f"{folder} is not empty, and is not a {kind}; choose another --out")
    found = read_json(marker) if marker.exists() else {"format": version}
    if found["format"] > version:
        raise ZooError(f"{folder} has format {found['format']}; upgrade signzoo to open it")
    if found.keys() == {"format"}:  # new, or reserved before its work was known
        write(marker, to_json({"format": version} | wanted))
        return
    found = upgraded(found) if found["format"] < version else found
    if changed := list(_differences({key: found.get(key) for key in wanted}, wanted)):
        raise ZooError(
            f"{folder} holds a {kind} with different {', '.join(changed[:5])}; "
            "choose another --out, or delete that folder"
        )


def _differences(found: Any, wanted: Any, where: str = "") -> Iterator[str]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in found | wanted:
            yield from _differences(found.get(key), wanted.get(key), f"{where}.{key}")
    elif found != wanted:
        yield where[1:]
