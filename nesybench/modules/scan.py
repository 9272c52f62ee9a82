"""Modules that are one scan on the engine."""

from torch import Tensor

from nesybench.engine import Scan
from nesybench.engine.checks import Lengths
from nesybench.modules.base import LogicModule, checks_itself


class ScanModule(LogicModule):
    """A module whose value is the first output of `self.scan`, which the subclass sets."""

    scan: Scan

    @checks_itself
    def forward(self, traces: Tensor, lengths: Lengths = None) -> Tensor:
        return self.scan.forward(traces, lengths)[:, 0]

    @checks_itself
    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        if type(self).forward is not ScanModule.forward:
            return super().loss(traces, lengths, labels)
        return self.scan.cross_entropy(traces, lengths, labels)
