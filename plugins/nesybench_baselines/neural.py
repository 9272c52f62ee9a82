"""What the purely neural baselines share: a network gives one logit, and no formula is read."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from nesybench import InputError, LogicModule, Spec

MAX_WIDTH = 1024
MAX_LAYERS = 16


class NeuralModule(LogicModule):
    """`network(traces, lengths)` returns a logit for each trace, and trains with perception."""

    network: nn.Module

    def __init__(self, spec: Spec, **sizes: int) -> None:
        super().__init__(spec)
        for option, size in sizes.items():
            most = MAX_LAYERS if option == "layers" else MAX_WIDTH
            if type(size) is not int or not 1 <= size <= most:
                raise InputError(
                    f"{self.name}: {option} must be a whole number from 1 to {most}, not {size!r}"
                )

    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        return self._logits(traces, lengths).sigmoid()

    def log_value(self, traces: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        return functional.logsigmoid(self._logits(traces, lengths))

    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        logits = self._logits(traces, lengths)
        targets = torch.as_tensor(labels).to(logits)
        if targets.shape != logits.shape:
            raise InputError(f"labels must have shape ({len(logits)},), not {tuple(targets.shape)}")
        return functional.binary_cross_entropy_with_logits(logits, targets)

    def _logits(self, traces: Tensor, lengths: Tensor) -> Tensor:
        if next(self.parameters()).dtype == traces.dtype:
            return cast(Tensor, self.network(traces, lengths))
        # The traces choose the precision, as they do for every symbolic module.
        weights = {name: p.to(traces.dtype) for name, p in self.network.named_parameters()}
        return cast(Tensor, torch.func.functional_call(self.network, weights, (traces, lengths)))
