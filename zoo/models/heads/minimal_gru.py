"""The minimal GRU of "Fast Convergence GRU Model for Sign Language Recognition"."""

import torch
from torch import Tensor, nn

from zoo.models.heads.recurrent import Recurrent


class MinimalGRULayer(nn.Module):
    """No reset gate, a sigmoid candidate: `h = z·h + (1 − z)·n`, `z, n = σ(W x + U h + b)`."""

    def __init__(self, width: int, hidden: int, batch_first: bool = True) -> None:
        super().__init__()
        self.from_input = nn.Linear(width, 2 * hidden)
        self.from_state = nn.Linear(hidden, 2 * hidden, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # The input's share of every step is one large product, taken out of the loop.
        driven = self.from_input(x.transpose(0, 1))
        weights = self.from_state.weight.to(driven.dtype).T
        state, states = driven.new_zeros(x.shape[0], len(weights)), []
        for step in driven.unbind():
            update, candidate = torch.addmm(step, state, weights).sigmoid_().chunk(2, 1)
            states.append(state := torch.lerp(candidate, state, update))
        return torch.stack(states, 1), state


class MinimalGRU(Recurrent):
    layer = MinimalGRULayer
