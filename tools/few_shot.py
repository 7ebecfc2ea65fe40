"""Accuracy against clips per sign on `arsl10`, for three ways to learn them: docs/results.md.

Each of three draws starts from one of the dataset's one-shot tables, and adds further takes by
that same signer, as one person recording a new language would.
"""

import time
from pathlib import Path
from statistics import mean

from benchmarks.common import some_rows
from experiments import parser_for

import zoo
from zoo.utils.files import write_csv

MODEL, RECIPE = "pose/default.multilingual", "pose/quick"
SHOTS = ("1", "2", "5", "all")
WAYS = {
    "look-up": (zoo.finetune, MODEL, ["finetune.mode=lookup"]),
    "fine-tuned": (zoo.finetune, MODEL, []),
    "from scratch": (zoo.train, RECIPE, []),
}


def table_for(folder: Path, shots: str, draw: int, out: Path) -> Path:
    first = folder / f"one_shot_{draw}.csv"
    if shots in ("1", "all"):
        return first if shots == "1" else folder / "clips.csv"
    rows, everything = some_rows(first), some_rows(folder / "clips.csv")
    for row in [row for row in rows if row["split"] == "train"]:
        alike = [
            r for r in everything if (r["signer"], r["label"]) == (row["signer"], row["label"])
        ]
        rows += [r for r in alike if r["pose"] != row["pose"]][: int(shots) - 1]
    write_csv(table := out / f"{shots}-{draw}.csv", rows, list(rows[0]))
    return table


if __name__ == "__main__":
    arguments = parser_for(__doc__, SHOTS, "runs/few_shot").parse_args()
    arsl10 = arguments.datasets.absolute() / "arsl10"
    print("| Clips a sign | Way | Mean top-1 | Each draw | Longest run |")
    print("| ---: | --- | ---: | --- | ---: |")
    for shots in arguments.names or SHOTS:
        for way, (learn, source, overrides) in WAYS.items():
            scores, seconds = [], []
            for draw in (1, 2, 3):
                table, started = table_for(arsl10, shots, draw, arguments.out), time.time()
                folder = arguments.out / f"{way.replace(' ', '-')}-{shots}-{draw}"
                run = learn(source, table, folder, [*overrides, f"seed={draw - 1}"])
                scores.append(100 * run.metrics["test"]["top1"])
                seconds.append(time.time() - started)
            each = ", ".join(f"{score:.1f}" for score in scores)
            cells = (shots, way, f"{mean(scores):.1f}", each, f"{max(seconds):.0f} s")
            print(f"| {' | '.join(cells)} |", flush=True)
