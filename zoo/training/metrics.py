"""Accuracy per clip."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torchmetrics.functional.classification import multiclass_accuracy

TOP = (1, 3, 5)


def accuracy(logits: Tensor, targets: Tensor) -> dict[str, Any]:
    """Top-k as fractions. A target past the last logit is a label that the model lacks."""
    clips, known = logits.shape
    classes = max(known, int(targets.max()) + 1)
    logits = functional.pad(logits, (0, classes - known), value=-torch.inf)
    result: dict[str, Any] = {"clips": clips}
    for k in TOP:
        if k <= known:
            share = multiclass_accuracy(logits, targets, classes, "micro", k, validate_args=False)
            result[f"top{k}"] = round(float(share) * clips) / clips
    # torchmetrics' macro average would also count classes that are predicted but have no clips.
    by_class = multiclass_accuracy(logits, targets, classes, "none", validate_args=False)
    result["per_class_top1"] = round(float(by_class[targets.unique()].mean()), 6)
    return result
