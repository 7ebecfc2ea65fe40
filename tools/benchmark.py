"""Time the zoo beside plain PyTorch baselines, and print a Markdown table.

    python tools/benchmark.py CLIPS.csv [NAME ...]

The table needs `rgb` and `pose` columns. Every measurement is a fresh process with an empty
cache, so the zoo's times include all of its preparation.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import CASES


def measured(case: str, side: str, table: Path, scratch: Path) -> dict:
    folder = scratch / f"{case}-{side}"
    folder.mkdir()
    command = [sys.executable, __file__, str(table), case, "--side", side, "--scratch", str(folder)]
    subprocess.run(command, check=True, env=os.environ | {"ZOO_CACHE": str(folder / "cache")})
    return json.loads((folder / "result.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("cases", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    table = arguments.table.resolve()
    if arguments.side:
        seconds = getattr(CASES[arguments.cases[0]], arguments.side)(table, arguments.scratch)
        (arguments.scratch / "result.json").write_text(json.dumps({"seconds": seconds}))
        return
    print(
        "| Name | Work | Baseline (s) | signzoo (s) | Ratio |\n| --- | --- | ---: | ---: | ---: |"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.cases or CASES:
            plain, ours = (
                measured(name, side, table, Path(scratch))["seconds"] for side in ("plain", "zoo")
            )
            print(
                f"| `{name}` | {CASES[name]} | {plain:.3g} | {ours:.3g} | {plain / ours:.1f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
