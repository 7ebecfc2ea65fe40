"""Run named comparisons on a folder of datasets, and print them as one Markdown table."""

import argparse
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import zoo
from zoo.comparison.compare import Comparison


@dataclass(frozen=True)
class Experiment:
    data: str
    """A folder with a `clips.csv`."""
    recipes: Sequence[str]
    overrides: Sequence[str] = ()
    seeds: int = 1
    folds: str | None = None
    train_on: str | None = None
    before: Callable[[Path, Path], Sequence[str]] | None = None
    """Given the data and output folders, makes what the runs need and returns more overrides."""

    def run(self, datasets: Path, out: Path, jobs: int | None) -> Comparison:
        overrides = [*self.overrides, *(self.before(datasets, out.parent) if self.before else ())]
        table = datasets / self.data / "clips.csv"
        return zoo.compare(
            self.recipes,
            table,
            out,
            overrides,
            seeds=self.seeds,
            folds=self.folds,
            train_on=self.train_on,
            jobs=jobs,
        )


def parser_for(description: str, names: Iterable[str], out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("datasets", type=Path, help="the folder that holds each dataset's folder")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--out", type=Path, default=Path(out), help="finished runs here are reused")
    return parser


def main(experiments: Mapping[str, Experiment], description: str, out: str) -> None:
    parser = parser_for(description, experiments, out)
    parser.add_argument("--jobs", type=int, help="runs at a time")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("zoo").setLevel(logging.INFO)
    print("| Name | Data | Recipe | Seeds | Top-1 | 95% interval | Against best | Training |")
    print("| --- | --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for name in arguments.names or experiments:
        experiment = experiments[name]
        comparison = experiment.run(arguments.datasets, arguments.out / name, arguments.jobs)
        if comparison.failures:
            raise SystemExit(f"{name}: {comparison.failures}")
        header, rows = comparison.table
        for row in (dict(zip(header, row, strict=True)) for row in rows):
            cells = [name, f"`{experiment.data}`", f"`{row['recipe']}`", str(experiment.seeds)]
            cells += [
                row[column] for column in ("top-1", "95% interval", "against best", "training")
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
