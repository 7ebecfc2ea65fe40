"""Progress bars, drawn on standard error and only in a terminal."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

Item = TypeVar("Item")
Result = TypeVar("Result")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_first_process() -> bool:
    """Under DDP every process runs the same command, and one of them reports."""
    ranks = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    return all(os.environ.get(name, "0") == "0" for name in ranks)


def progress_bar(of_bytes: bool = False) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn() if of_bytes else MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal and is_first_process()),
    )


@contextmanager
def counting(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a bar, and yield the function that moves it on by one."""
    with progress_bar() as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """Map over all cores. Threads suffice, as decoders release the GIL, and they never fork."""
    pool = ThreadPoolExecutor(cores())
    results = []
    try:
        with counting(description, len(items)) as advance:
            for result in pool.map(work, items):
                results.append(result)
                advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return results
