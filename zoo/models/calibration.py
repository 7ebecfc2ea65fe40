"""Turn each branch's logits into one set of honest scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

# Pulls log weights towards each other, as if by this many clips, since validation sets are small.
_PRIOR = 1.0


class Calibration(nn.Module):
    """A weighted sum of logits. With one branch, that is temperature scaling."""

    together: Tensor
    alone: Tensor

    def __init__(self, branches: int) -> None:
        super().__init__()
        self.register_buffer("together", torch.full((branches,), 1 / branches))
        self.register_buffer("alone", torch.ones(branches))

    def forward(self, logits: Tensor, present: Sequence[int] | None = None) -> Tensor:
        """From `(B, branches, classes)`, or from only the `present` branches."""
        some = present is not None and len(present) < len(self.together)
        weights = self.alone[list(present)] / len(present) if present and some else self.together
        return (logits * weights.to(logits.device)[:, None]).sum(1)

    def fit(self, logits: Tensor, targets: Tensor) -> None:
        logits, targets = logits.clone(), targets.clone()  # in case they come from inference mode
        alone = torch.cat([_fitted(branch, targets) for branch in logits.split(1, 1)])
        self.alone.copy_(alone)
        self.together.copy_(alone * _fitted(logits * alone[:, None], targets))


def _fitted(logits: Tensor, targets: Tensor) -> Tensor:
    """The positive weights that make the targets likeliest."""
    branches, clips = logits.shape[1], len(targets)
    logs = torch.full((branches,), 1 / branches, dtype=torch.float64).log().requires_grad_()
    optimizer = torch.optim.LBFGS([logs], max_iter=50, line_search_fn="strong_wolfe")
    exact = logits.double()

    def loss() -> Tensor:
        optimizer.zero_grad()
        mixed = (exact * logs.exp()[:, None]).sum(1)
        # Smoothed as by Platt: a validation set without mistakes does not prove certainty.
        value = functional.cross_entropy(mixed, targets, label_smoothing=1 / (clips + 2))
        value = value + _PRIOR * (logs - logs.mean()).square().sum() / clips
        value.backward()
        return value

    optimizer.step(loss)
    # A model at chance would get no weight at all, which would erase its ranking.
    return logs.detach().exp().clamp(0.01, 100).float()
