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

    def forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Tensor, Array]:
        outputs, tape = self._forward(traces, lengths, keep)
        return torch.from_numpy(outputs), tape

    def backward(self, traces: Tensor, lengths: Tensor, tape: Array, gradients: Tensor) -> Tensor:
        return self._backward(traces, lengths, tape, gradients.numpy())

    def cross_entropy(
        self, traces: Tensor, lengths: Tensor, labels: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor | None]:
        outputs, tape = self._forward(traces, lengths, keep)
        slopes = np.zeros(outputs.shape, outputs.dtype)
        loss = kernels.cross_entropy(outputs, labels.numpy(), slopes)
        if math.isnan(loss):
            cross_entropy(torch.from_numpy(outputs[:, 0]), labels)  # reports the cause
        gradient = self._backward(traces, lengths, tape, slopes) if keep else None
        return torch.from_numpy(np.array(loss, outputs.dtype)), gradient

    def _forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Array, Array]:
        values = traces.numpy()
        batch, time, _ = values.shape
        code, tape = self._taping if keep else self._untaped, self._no_tape
        if keep:
            # The kernels copy whole vectors, so they may reach one past the end.
            tape = np.empty(batch * time * len(self._kept) + VECTOR_BYTES, tape.dtype)
        outputs = np.zeros((batch, len(self.program.outputs)), tape.dtype)
        good = kernels.forward(*self._given(code, batch), values, lengths.numpy(), outputs, tape)
        if not good and report(torch.tensor(True)):
            raise explain(traces, lengths)
        return outputs, tape if good else self._no_tape

    def _backward(self, traces: Tensor, lengths: Tensor, tape: Array, gradients: Array) -> Tensor:
        result = np.zeros(traces.shape, tape.dtype)
        if len(tape):  # empty after a fault that was only flagged, when the lengths may be bad
            given = self._given(self._derivative, len(result))
            kernels.backward(*given, lengths.numpy(), gradients, tape, result)
        return torch.from_numpy(result)

    def _given(self, code: Code, batch: int) -> tuple[Array, Array, Array, bool, Array, int]:
        """A kernel's first arguments. Each call has its own slots, so threads may share a scan."""
        dtype = self._no_tape.dtype
        lanes = kernels.block_lanes(batch, code.slots, dtype.itemsize)
        return *code.arguments, np.zeros(code.slots * lanes + VECTOR_BYTES, dtype), lanes
