"""The autograd wiring that the compiled back ends share."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from nesybench.engine.circuit import Program
from nesybench.engine.torch_backend import Runner as Reference


class Compiled(Reference, ABC):
    """A program's kernels, for tensors of one device and dtype. They take contiguous tensors.

    Kernels give first derivatives. The higher ones come from the reference.
    """

    def __init__(self, program: Program, like: Tensor) -> None:
        super().__init__(program, like)
        if like.dtype not in (torch.float32, torch.float64):
            raise NotImplementedError(f"it takes float32 and float64, not {like.dtype}")

    @abstractmethod
    def forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Tensor, Tensor]:
        """The outputs, and with `keep` the tape that `backward` needs."""

    @abstractmethod
    def backward(self, traces: Tensor, lengths: Tensor, tape: Tensor, gradients: Tensor) -> Tensor:
        """The traces' gradient, given that of the outputs."""

    @abstractmethod
    def cross_entropy(
        self, traces: Tensor, lengths: Tensor, labels: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The first output's loss, and with `keep` its gradient, as a new tensor."""

    def outputs(self, traces: Tensor, lengths: Tensor) -> Tensor:
        if traces.requires_grad and torch.is_grad_enabled():
            outputs: Tensor = _Outputs.apply(self, traces, lengths.contiguous())
            return outputs
        return self.forward(traces.contiguous(), lengths.contiguous(), False)[0]

    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        if labels.requires_grad or not labels.numel():
            return super().loss(traces, lengths, labels)
        lengths, labels = lengths.contiguous(), labels.contiguous()
        if traces.requires_grad and torch.is_grad_enabled():
            loss: Tensor = _Loss.apply(self, traces, lengths, labels)
            return loss
        return self.cross_entropy(traces.contiguous(), lengths, labels, False)[0]


def _with_graph(outputs: Tensor, traces: Tensor, gradients: Tensor) -> Tensor:
    return torch.autograd.grad(outputs, traces, gradients, create_graph=True)[0]


class _Outputs(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Compiled, traces: Tensor, lengths: Tensor) -> Tensor:
        outputs, tape = kernels.forward(traces.contiguous(), lengths, True)
        ctx.kernels = kernels
        ctx.save_for_backward(traces, lengths, tape)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[None, Tensor, None]:
        traces, lengths, tape = ctx.saved_tensors
        if torch.is_grad_enabled():
            result = _with_graph(Reference.outputs(ctx.kernels, traces, lengths), traces, gradients)
        else:
            given = traces.contiguous(), lengths, tape, gradients.contiguous()
            result = ctx.kernels.backward(*given)
        return None, result, None


class _Loss(torch.autograd.Function):
    """One autograd node for the scan and its loss: at the paper's sizes, nodes are the cost."""

    @staticmethod
    def forward(
        ctx: Any, kernels: Compiled, traces: Tensor, lengths: Tensor, labels: Tensor
    ) -> Tensor:
        loss, ctx.gradient = kernels.cross_entropy(traces.contiguous(), lengths, labels, True)
        ctx.kernels = kernels
        ctx.save_for_backward(traces, lengths, labels)
        return loss

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[None, Tensor, None, None]:
        traces, lengths, labels = ctx.saved_tensors
        if torch.is_grad_enabled():
            loss = Reference(ctx.kernels.program, traces).loss(traces, lengths, labels)
            return None, _with_graph(loss, traces, factor), None, None
        # Giving the gradient away spares a copy. A second walk of the graph computes it again.
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None:
            gradient = ctx.kernels.cross_entropy(traces.contiguous(), lengths, labels, True)[1]
        if not (factor.is_cpu and factor.item() == 1):
            gradient.mul_(factor)
        return None, gradient, None, None
