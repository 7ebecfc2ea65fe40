"""Time the zoo beside peers and plain baselines, and print a Markdown table.

    python tools/benchmark.py DATASETS [NAME ...]
    python tools/benchmark.py DATASETS --gpu

DATASETS holds arsl10, include50 and utd_mhad. Every measurement is a fresh process with an empty
cache, so the zoo's times include its preparation unless a row says otherwise.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import CASES, GPU_CASES

EVERY_CASE = CASES | GPU_CASES


def measured(name: str, side: str, datasets: Path, scratch: Path) -> dict | None:
    if not hasattr(EVERY_CASE[name], side):
        return None
    (folder := scratch / f"{name}-{side}").mkdir()
    environment = os.environ | {"ZOO_CACHE": str(folder / "cache")}
    if getattr(EVERY_CASE[name], "one_thread", False):
        environment["OMP_NUM_THREADS"] = "1"
    command = [sys.executable, __file__, datasets, name, "--side", side, "--scratch", folder]
    subprocess.run(command, check=True, env=environment)
    return json.loads((folder / "result.json").read_text())


def measure_here(name: str, side: str, datasets: Path, scratch: Path) -> None:
    seconds = getattr(EVERY_CASE[name], side)(datasets, scratch)
    largest = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    (scratch / "result.json").write_text(json.dumps({"seconds": seconds, "mb": largest / 1000}))


def shown(seconds: float) -> str:
    return (
        f"{1000 * seconds:.3g} ms"
        if seconds < 0.9995
        else f"{seconds:,.{max(0, 3 - len(str(int(seconds))))}f} s"
    )


def row(name: str, plain: dict | None, ours: dict) -> str:
    cells = [
        f"`{name}`",
        str(EVERY_CASE[name]),
        shown(plain["seconds"]) if plain else "",
        shown(ours["seconds"]),
        f"{plain['seconds'] / ours['seconds']:.3g}×" if plain else "",
        " / ".join(f"{side['mb']:,.0f}" for side in (plain, ours) if side),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("datasets", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(EVERY_CASE))
    parser.add_argument("--gpu", action="store_true", help="run the cases that need one")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    datasets = arguments.datasets.resolve()
    if arguments.side:
        measure_here(arguments.names[0], arguments.side, datasets, arguments.scratch)
        return
    print("| Name | Work | Baseline | signzoo | Ratio | Peak MB |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or (GPU_CASES if arguments.gpu else CASES):
            sides = [measured(name, side, datasets, Path(scratch)) for side in ("plain", "zoo")]
            print(row(name, *sides), flush=True)


if __name__ == "__main__":
    main()
