"""Whole commands, start-up included."""

import subprocess
import sys
from dataclasses import dataclass

from benchmarks.common import MODEL, pose_files, some_rows, timed, typical, write_rows


def command(*arguments) -> float:
    words = [sys.executable, "-m", "zoo", *map(str, arguments)]
    return timed(subprocess.run, words, check=True, capture_output=True)


@dataclass
class Command:
    words: tuple[str, ...]
    repeats: int = 7

    def __str__(self):
        return f"`zoo {self.words[0]}`"

    def zoo(self, datasets, scratch):
        clip = pose_files(datasets, 1)[0]
        words = [word.format(model=MODEL, clip=clip, scratch=scratch) for word in self.words]
        return typical(command, *words, repeats=self.repeats)


@dataclass
class PredictCommand(Command):
    words: tuple[str, ...] = ("predict", "{model}", "{clip}")

    def __str__(self):
        return "`zoo predict` on a keypoint file, against `import torch`"

    def plain(self, datasets, scratch):
        return typical(subprocess.run, [sys.executable, "-c", "import torch"], repeats=self.repeats)


class Finetune:
    def __str__(self):
        return "`zoo finetune` on one clip a sign"

    def zoo(self, datasets, scratch):
        table = datasets / "arsl10" / "one_shot_1.csv"
        return command("finetune", "pose/default.multilingual", table, "--out", scratch / "run")


@dataclass
class Grid:
    runs: int

    def __str__(self):
        return f"`zoo compare`: {self.runs} runs of 5 epochs on 200 clips, with its report"

    def _data(self, datasets, scratch):
        return write_rows(scratch / "clips.csv", some_rows(datasets / "arsl10" / "clips.csv", 200))

    def zoo(self, datasets, scratch):
        data = self._data(datasets, scratch)
        return command(
            "compare",
            "pose/quick",
            "train.epochs=5",
            "--data",
            data,
            "--out",
            scratch / "out",
            "--seeds",
            self.runs,
        )


@dataclass
class Check:
    """The baseline is what time in proportion to the size would give."""

    rows: int

    def __str__(self):
        return f"`zoo check` on {10 * self.rows:,} files, against ten times {self.rows:,}"

    def _check(self, rows, datasets, scratch):
        import numpy as np

        random, table = np.random.default_rng(0), []
        pose = np.load(pose_files(datasets, 1)[0])[20:24]
        for number in range(rows):
            np.save(scratch / f"{number}.npy", pose + random.normal(0, 1e-3, pose.shape))
            table.append({"pose": f"{number}.npy", "label": number % 499, "signer": number % 20})
        return command("check", write_rows(scratch / "clips.csv", table))

    def zoo(self, datasets, scratch):
        return self._check(10 * self.rows, datasets, scratch)

    def plain(self, datasets, scratch):
        return 10 * self._check(self.rows, datasets, scratch)
