"""Whole commands, start-up included."""

import subprocess
import sys
from dataclasses import dataclass

from benchmarks.common import some_rows, timed, write_rows


def command(*arguments) -> float:
    words = [sys.executable, "-m", "zoo", *map(str, arguments)]
    return timed(subprocess.run, words, check=True, capture_output=True)


@dataclass
class Grid:
    """The baseline is the same runs as separate `zoo train` commands."""

    runs: int

    def __str__(self):
        return f"`zoo compare`: {self.runs} runs of 5 epochs on 200 clips, with its report"

    def _data(self, table, scratch):
        return write_rows(scratch / "clips.csv", some_rows(table, 200))

    def zoo(self, table, scratch):
        data = self._data(table, scratch)
        return command(
            "compare",
            "pose/default",
            "train.epochs=5",
            "--data",
            data,
            "--out",
            scratch / "out",
            "--seeds",
            self.runs,
        )

    def plain(self, table, scratch):
        arguments = ["train", "pose/default", self._data(table, scratch), "train.epochs=5"]
        return sum(
            command(*arguments, f"seed={n}", "--out", scratch / str(n)) for n in range(self.runs)
        )


@dataclass
class Check:
    """The baseline is what time in proportion to the size would give."""

    rows: int

    def __str__(self):
        return f"`zoo check` on {10 * self.rows:,} files, against ten times {self.rows:,}"

    def _check(self, rows, scratch):
        import numpy as np

        random, table = np.random.default_rng(0), []
        for number in range(rows):
            np.save(scratch / f"{number}.npy", random.random((4, 75, 2), np.float32))
            table.append({"pose": f"{number}.npy", "label": number % 499, "signer": number % 20})
        return command("check", write_rows(scratch / "clips.csv", table))

    def zoo(self, table, scratch):
        return self._check(10 * self.rows, scratch)

    def plain(self, table, scratch):
        return 10 * self._check(self.rows, scratch)
