"""Accuracy against clips per sign on `arsl10`, fine-tuned and from scratch: docs/results.md.

Each of three draws starts from one of the dataset's one-shot tables, and adds further takes by
that same signer, as one person recording a new language would.
"""

import argparse
import csv
import time
from pathlib import Path
from statistics import mean

import zoo
from zoo.files import write_csv

MODEL, RECIPE = "pose/default.multilingual", "pose/default"
SHOTS = ("1", "2", "5", "all")


def rows_of(table: Path) -> list[dict]:
    with table.open(encoding="utf-8") as file:
        return [
            row | {m: str(table.parent / row[m]) for m in ("rgb", "pose")}
            for row in csv.DictReader(file)
        ]


def table_for(folder: Path, shots: str, draw: int, out: Path) -> Path:
    first = folder / f"one_shot_{draw}.csv"
    if shots in ("1", "all"):
        return first if shots == "1" else folder / "clips.csv"
    rows, everything = rows_of(first), rows_of(folder / "clips.csv")
    for row in [row for row in rows if row["split"] == "train"]:
        alike = [
            r for r in everything if (r["signer"], r["label"]) == (row["signer"], row["label"])
        ]
        rows += [r for r in alike if r["pose"] != row["pose"]][: int(shots) - 1]
    write_csv(table := out / f"{shots}-{draw}.csv", rows, list(rows[0]))
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, help="the folder that holds arsl10")
    parser.add_argument("shots", nargs="*", metavar="CLIPS", help=", ".join(SHOTS))
    parser.add_argument("--out", type=Path, default=Path("runs/few_shot"))
    arguments = parser.parse_args()
    print("| Clips a sign | Start | Mean top-1 | Each draw | Longest run |")
    print("| ---: | --- | ---: | --- | ---: |")
    for shots in arguments.shots or SHOTS:
        for run, source in ((zoo.finetune, MODEL), (zoo.train, RECIPE)):
            scores, seconds = [], []
            for draw in (1, 2, 3):
                table = table_for(
                    arguments.datasets.absolute() / "arsl10", shots, draw, arguments.out
                )
                folder, started = arguments.out / f"{run.__name__}-{shots}-{draw}", time.time()
                scores.append(
                    100 * run(source, table, folder, [f"seed={draw - 1}"]).metrics["test"]["top1"]
                )
                seconds.append(time.time() - started)
            each = ", ".join(f"{score:.1f}" for score in scores)
            print(
                f"| {shots} | `{source}` | {mean(scores):.1f} | {each} | {max(seconds):.0f} s |",
                flush=True,
            )
