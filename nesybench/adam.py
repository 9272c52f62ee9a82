"""Adam with torch's defaults, on torch's fused kernel.

`torch.optim.Adam` gives the same bits. But it imports the compiler, which takes longer than a small
run, and its hooks cost as much as a small step.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self._learning_rate = learning_rate
        self._states = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in parameters
        ]

    @torch.no_grad()
    def step(self, gradients: Iterable[Tensor | None]) -> None:
        """Each gradient must be laid out as its parameter is. One that is None changes nothing."""
        pairs = zip(gradients, self._states, strict=True)
        if rows := [(gradient, *state) for gradient, state in pairs if gradient is not None]:
            slopes, parameters, means, squares, steps = map(list, zip(*rows, strict=True))
            adam(
                parameters,
                slopes,
                means,
                squares,
                max_exp_avg_sqs=[],
                state_steps=steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
