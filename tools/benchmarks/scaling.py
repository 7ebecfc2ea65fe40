"""Ten times the work, against ten times the time. A ratio of 1 or more is linear or better."""

from dataclasses import dataclass

from benchmarks.common import some_rows, timed, videos, write_rows
from benchmarks.training import import_what_training_needs

_WORK = {
    "clips": "An RGB epoch on 1,000 videos, against ten times 100",
    "classes": "Three pose epochs with 450 labels, against ten times those with 45",
    "frames": "Three pose epochs at 240 frames, against ten times those at 24",
}


@dataclass
class Scaling:
    grows: str

    def __str__(self):
        return _WORK[self.grows]

    def _timed(self, datasets, scratch, factor):
        import zoo

        import_what_training_needs()
        recipe, settings = "pose/quick", ["train.epochs=3"]
        rows = some_rows(datasets / "include50" / "clips.csv")
        if self.grows == "clips":
            recipe, settings, rows = "demo/rgb", ["train.epochs=1"], videos(datasets, 100 * factor)
        elif self.grows == "classes":
            rows = [row | {"label": number % (45 * factor)} for number, row in enumerate(rows)]
        else:
            settings.append(f"sampling.frames={24 * factor}")
        return timed(
            zoo.train, recipe, write_rows(scratch / "clips.csv", rows), scratch / "run", settings
        )

    def zoo(self, datasets, scratch):
        return self._timed(datasets, scratch, 10)

    def plain(self, datasets, scratch):
        return 10 * self._timed(datasets, scratch, 1)
