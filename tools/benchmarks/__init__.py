"""Each case has `plain` and `zoo`, which take a table and a scratch folder and return seconds."""

from benchmarks.commands import Check, Grid
from benchmarks.extraction import Extraction
from benchmarks.training import RgbTraining

CASES = {
    "whole": RgbTraining(clips=64, epochs=4, size=128, frozen=False),
    "frozen": RgbTraining(clips=64, epochs=30, size=128, frozen=True),
    "extract": Extraction(clips=50),
    "extract-1080p": Extraction(clips=10, full_hd=True),
    "grid": Grid(runs=20),
    "check": Check(rows=10_000),
}
