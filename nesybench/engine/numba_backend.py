"""The CPU back end: one call of an interpreter for a whole scan, and one for its derivative."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nesybench.engine import numba_kernels as kernels
from nesybench.engine.checks import explain, report
from nesybench.engine.circuit import Program
from nesybench.engine.compiled import Compiled
from nesybench.engine.loss import cross_entropy
from nesybench.engine.numba_code import backward_code, forward_code, taped
from nesybench.engine.numba_kernels import Array
from nesybench.engine.numba_rows import VECTOR_BYTES

type _Call = tuple[Array, Array, Array, int]


class _Taped(NamedTuple):
    """Each kernel's first arguments, and how many numbers an instant puts on the tape."""

    forward: _Call
    backward: _Call
    width: int


class Runner(Compiled):
    def __init__(self, program: Program, like: Tensor) -> None:
        super().__init__(program, like)
        if like.device.type != "cpu":
            raise NotImplementedError(f"it takes CPU tensors, not {like.device.type}")
        self._dtype = like.new_empty(0).numpy().dtype

    # Built on demand, so that a scan which needs no gradient never derives its circuit.
    @cached_property
    def _untaped(self) -> _Call:
        code = forward_code(self.program, [])
        return *code.arguments, kernels.most_lanes(code.slots, self._dtype.itemsize)

    @cached_property
    def _taped(self) -> _Taped:
        kept = taped(self.program)
        there, back = forward_code(self.program, kept), backward_code(self.program, kept)
        # The tape is laid out by block, so both passes must cut the batch alike.
        lanes = kernels.most_lanes(max(there.slots, back.slots), self._dtype.itemsize)
        return _Taped((*there.arguments, lanes), (*back.arguments, lanes), len(kept))

    def forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Tensor, Tensor]:
        outputs, tape = self._forward(traces.numpy(), lengths.numpy(), keep)
        return torch.from_numpy(outputs), torch.from_numpy(tape)

    def backward(self, traces: Tensor, lengths: Tensor, tape: Tensor, gradients: Tensor) -> Tensor:
        return self._backward(traces.shape, lengths.numpy(), tape.numpy(), gradients.numpy())

    def cross_entropy(
        self, traces: Tensor, lengths: Tensor, labels: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor | None]:
        values, ends = traces.numpy(), lengths.numpy()
        outputs, tape = self._forward(values, ends, keep)
        slopes, loss = np.zeros(outputs.shape, self._dtype), np.zeros((), self._dtype)
        if not kernels.cross_entropy(outputs, labels.numpy(), slopes, loss):
            cross_entropy(torch.from_numpy(outputs[:, 0]), labels)  # reports the cause
        gradient = self._backward(values.shape, ends, tape, slopes) if keep else None
        return torch.from_numpy(loss), gradient

    def _forward(self, traces: Array, lengths: Array, keep: bool) -> tuple[Array, Array]:
        batch, time, _ = traces.shape
        # The kernels copy whole vectors, so they may reach one past the tape's end.
        tape = np.empty(batch * time * self._taped.width + VECTOR_BYTES if keep else 0, self._dtype)
        outputs = np.zeros((batch, len(self.program.outputs)), self._dtype)
        call = self._taped.forward if keep else self._untaped
        if kernels.forward(*call, traces, lengths, outputs, tape):
            return outputs, tape
        if report(torch.tensor(True)):
            raise explain(torch.from_numpy(traces), torch.from_numpy(lengths))
        return outputs, tape[:0]

    def _backward(
        self, shape: tuple[int, ...], lengths: Array, tape: Array, gradients: Array
    ) -> Tensor:
        result = np.zeros(shape, self._dtype)
        if len(tape):  # empty after a fault that was only flagged, when the lengths may be bad
            kernels.backward(*self._taped.backward, lengths, gradients, tape, result)
        return torch.from_numpy(result)
