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
    from zoo.hub.pulling import pull
    from zoo.hub.pushing import push
    from zoo.inference.explain.explanation import explain
    from zoo.inference.export.onnx_file import export
    from zoo.inference.live.recognition import Sign, live, segments
    from zoo.inference.model import Model, Prediction, load
    from zoo.inference.outputs import write_predictions, write_segments
    from zoo.listing import available, show
    from zoo.pose_export import export_poses
    from zoo.training.evaluation import evaluate
    from zoo.training.run import finetune, train
    from zoo.training.segmenter import train_segmenter
    from zoo.training.setup import build, prepare

# Imported on first use: PyTorch and Lightning take seconds to load, and most commands need one
# of them at most.
_HOMES = {
    "Model": "inference.model",
    "Prediction": "inference.model",
    "Sign": "inference.live.recognition",
    "Slurm": "comparison.slurm",
    "available": "listing",
    "build": "training.setup",
    "check": "checking.check",
    "compare": "comparison.compare",
    "demo": "comparison.demo",
    "evaluate": "training.evaluation",
    "explain": "inference.explain.explanation",
    "export": "inference.export.onnx_file",
    "export_poses": "pose_export",
    "finetune": "training.run",
    "live": "inference.live.recognition",
    "load": "inference.model",
    "prepare": "training.setup",
    "pull": "hub.pulling",
    "push": "hub.pushing",
    "segments": "inference.live.recognition",
    "show": "listing",
    "train": "training.run",
    "train_segmenter": "training.segmenter",
    "write_predictions": "inference.outputs",
    "write_segments": "inference.outputs",
}

__all__ = [
    "Model",
    "Prediction",
    "Sign",
    "Slurm",
    "ZooError",
    "available",
    "build",
    "check",
    "compare",
    "demo",
    "evaluate",
    "explain",
    "export",
    "export_poses",
    "finetune",
    "live",
    "load",
    "prepare",
    "pull",
    "push",
    "register",
    "segments",
    "show",
    "train",
    "train_segmenter",
    "write_predictions",
    "write_segments",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(import_module(f"zoo.{_HOMES[name]}"), name)
