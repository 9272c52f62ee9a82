"""The engine's front: a scan as a torch module, and the choice of its back end."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from nesybench.engine.checks import Lengths, check_shape
from nesybench.engine.circuit import Circuit, Step, trace_scan
from nesybench.engine.loss import check_labels
from nesybench.engine.torch_backend import Runner
from nesybench.errors import InputError, unknown

# Each has a module `<name>_backend`, with a class `Runner`.
BACKENDS = ("torch", "numba", "triton")
_FASTEST = {"cpu": "numba", "cuda": "triton"}


class Scan(nn.Module):
    """Apply `step(inputs, carries) -> (next carries, outputs)` once per instant.

    `step` is called once, on wires. The carries start at `initial`, and time runs backwards from
    each trace's own last instant if `reverse` is set. The result is the last step's outputs.
    """

    def __init__(
        self,
        step: Step,
        *,
        inputs: int,
        initial: Sequence[float],
        reverse: bool = False,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        self.program = trace_scan(step, inputs, initial, reverse)
        self.last_backend: str | None = None
        self.use(backend)

    @property
    def circuit(self) -> Circuit:
        return self.program.step

    def use(self, backend: str | None) -> None:
        """Run on this back end or raise; with None, on the fastest that fits each input."""
        if backend is not None and backend not in BACKENDS:
            raise unknown("back end", backend, BACKENDS)
        self.backend = self.last_backend = backend
        self._runners: dict[tuple[torch.device, torch.dtype], tuple[str, Runner]] = {}

    def forward(self, traces: Tensor, lengths: Lengths = None) -> Tensor:
        """(B, T, inputs) in [0, 1], (B,) or None -> (B, outputs)."""
        lengths = check_shape(traces, lengths, self.program.inputs)
        return self._runner(traces).outputs(traces, lengths)

    def cross_entropy(self, traces: Tensor, lengths: Lengths, labels: Tensor) -> Tensor:
        """The first output's mean cross-entropy against (B,) labels, fused with the scan."""
        lengths = check_shape(traces, lengths, self.program.inputs)
        labels = check_labels(labels, lengths.shape, traces)
        return self._runner(traces).loss(traces, lengths, labels)

    def _runner(self, traces: Tensor) -> Runner:
        kind = (traces.device, traces.dtype)
        if kind not in self._runners:
            self._runners[kind] = self._build(traces.detach())
        name, runner = self._runners[kind]
        vars(self)["last_backend"] = name  # nn.Module's own setattr is slow
        return runner

    def _build(self, like: Tensor) -> tuple[str, Runner]:
        name = self.backend or _FASTEST.get(like.device.type, "torch")
        try:
            backend = import_module(f"nesybench.engine.{name}_backend")
            return name, backend.Runner(self.program, like)
        except Exception as error:
            if self.backend:
                raise InputError(f"the {name} back end can't run this: {error}") from error
            if not isinstance(error, NotImplementedError):
                warnings.warn(f"using the torch back end, as {name} failed: {error}", stacklevel=2)
            return "torch", Runner(self.program, like)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_runners": {}}  # type: ignore[no-untyped-call]
