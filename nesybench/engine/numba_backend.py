"""The CPU back end: one call of an interpreter for a whole scan, and one for its derivative."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nesybench.engine import numba_kernels as kernels
from nesybench.engine.checks import explain, report
from nesybench.engine.circuit import Program
from nesybench.engine.compiled import Compiled
from nesybench.engine.loss import cross_entropy
from nesybench.engine.numba_code import Code, backward_code, forward_code, taped
from nesybench.engine.numba_kernels import VECTOR_BYTES, Array


class Runner(Compiled):
    def __init__(self, program: Program, like: Tensor) -> None:
        super().__init__(program, like)
        if like.device.type != "cpu":
            raise NotImplementedError(f"it takes CPU tensors, not {like.device.type}")
        self._no_tape = like.new_empty(0).numpy()

    # Built on demand, so that a scan which needs no gradient never derives its circuit.
    @cached_property
    def _untaped(self) -> Code:
        return forward_code(self.program, [])

    @cached_property
    def _kept(self) -> list[int]:
        return taped(self.program)

    @cached_property
    def _taping(self) -> Code:
        return forward_code(self.program, self._kept)

    @cached_property
    def _derivative(self) -> Code:
        return backward_code(self.program, self._kept)

    def forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Tensor, Tensor]:
        outputs, tape = self._forward(traces, lengths, keep)
        return torch.from_numpy(outputs), torch.from_numpy(tape)

    def backward(self, traces: Tensor, lengths: Tensor, tape: Tensor, gradients: Tensor) -> Tensor:
        return self._backward(traces, lengths, tape.numpy(), gradients.numpy())

    def cross_entropy(
        self, traces: Tensor, lengths: Tensor, labels: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        outputs, tape = self._forward(traces, lengths, keep)
        slopes = np.zeros(outputs.shape, outputs.dtype)
        loss = kernels.cross_entropy(outputs, labels.numpy(), slopes)
        if math.isnan(loss):
            cross_entropy(torch.from_numpy(outputs[:, 0]), labels)  # reports the cause
        result = np.array(loss, outputs.dtype)
        return torch.from_numpy(result), torch.from_numpy(tape), torch.from_numpy(slopes)

    def loss_gradient(
        self, traces: Tensor, lengths: Tensor, kept: list[Tensor], factor: Tensor
    ) -> Tensor:
        # Scaling the outputs' slopes spares a second tensor of the traces' size.
        tape, slopes = kept
        return self._backward(traces, lengths, tape.numpy(), slopes.numpy() * factor.item())

    def _forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Array, Array]:
        values = traces.numpy()
        batch, time, _ = values.shape
        code, tape = self._taping if keep else self._untaped, self._no_tape
        if keep:
            # The kernels copy whole vectors, so they may reach one past the end.
            tape = np.empty(batch * time * len(self._kept) + VECTOR_BYTES, tape.dtype)
        outputs = np.zeros((batch, len(self.program.outputs)), tape.dtype)
        given = self._given(code, batch, keep)
        good = kernels.forward(*given, values, lengths.numpy(), outputs, tape)
        if not good and report(torch.tensor(True)):
            raise explain(traces, lengths)
        return outputs, tape if good else self._no_tape

    def _backward(self, traces: Tensor, lengths: Tensor, tape: Array, gradients: Array) -> Tensor:
        result = np.zeros(traces.shape, tape.dtype)
        if len(tape):  # empty after a fault that was only flagged, when the lengths may be bad
            given = self._given(self._derivative, len(result), True)
            kernels.backward(*given, lengths.numpy(), gradients, tape, result)
        return torch.from_numpy(result)

    def _given(
        self, code: Code, batch: int, taped: bool
    ) -> tuple[Array, Array, Array, bool, Array, int]:
        """A kernel's first arguments. Each call has its own slots, so threads may share a scan."""
        dtype = self._no_tape.dtype
        # The tape is laid out by block, so both passes must cut the batch alike.
        slots = max(self._taping.slots, self._derivative.slots) if taped else code.slots
        lanes = kernels.block_lanes(batch, slots, dtype.itemsize)
        return *code.arguments, np.zeros(code.slots * lanes + VECTOR_BYTES, dtype), lanes
