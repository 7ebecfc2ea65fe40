"""A multi-modal model zoo for isolated sign language recognition."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zoo.errors import ZooError
from zoo.registry import register

if TYPE_CHECKING:
    from zoo.checking.check import check
    from zoo.comparison.compare import compare
    from zoo.comparison.demo import demo
    from zoo.comparison.slurm import Slurm
    from zoo.exporting import export_poses
    from zoo.inference.model import Model, Prediction, load
    from zoo.listing import available, show
    from zoo.training.evaluation import evaluate
    from zoo.training.run import train
    from zoo.training.segmenter import train_segmenter
    from zoo.training.setup import build, prepare

# Imported on first use: PyTorch and Lightning take seconds to load, and most commands need one
# of them at most.
_HOMES = {
    "Model": "inference.model",
    "Prediction": "inference.model",
    "Slurm": "comparison.slurm",
    "available": "listing",
    "build": "training.setup",
    "check": "checking.check",
    "compare": "comparison.compare",
    "demo": "comparison.demo",
    "evaluate": "training.evaluation",
    "export_poses": "exporting",
    "load": "inference.model",
    "prepare": "training.setup",
    "show": "listing",
    "train": "training.run",
    "train_segmenter": "training.segmenter",
}

__all__ = [
    "Model",
    "Prediction",
    "Slurm",
    "ZooError",
    "available",
    "build",
    "check",
    "compare",
    "demo",
    "evaluate",
    "export_poses",
    "load",
    "prepare",
    "register",
    "show",
    "train",
    "train_segmenter",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(import_module(f"zoo.{_HOMES[name]}"), name)
