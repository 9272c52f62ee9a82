"""A gated recurrent unit (Cho et al. 2014) that learns the labels without the formula.

One layer of 64 units reads the atoms' probabilities, and a linear map turns its state at the
trace's last instant into a logit.
"""

import torch
from torch import Tensor, nn

from nesybench import LogicModule, Spec, hookimpl
from nesybench_baselines.neural import NeuralModule


class Network(nn.Module):
    def __init__(self, atoms: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.recurrence = nn.GRU(atoms, hidden, layers)
        self.head = nn.Linear(hidden, 1)

    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        """(B, T, atoms), (B,) -> (B,)."""
        # Padding comes after the state that is read. Packing it away would make a GPU wait.
        states, _ = self.recurrence(traces.transpose(0, 1))
        last = torch.arange(len(states), device=states.device)[:, None] == lengths - 1
        logits: Tensor = self.head((states * last[..., None]).sum(0))
        return logits.squeeze(-1)


class GRU(NeuralModule):
    name = "gru"

    def __init__(self, spec: Spec, hidden: int = 64, layers: int = 1) -> None:
        super().__init__(spec, hidden=hidden, layers=layers)
        self.network = Network(len(self.atoms), hidden, layers)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [GRU]
