"""The engine's front: a scan as a torch module, and the choice of its back end."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from nesybench.engine.checks import Lengths, check_shape
from nesybench.engine.circuit import Circuit, Step, trace_scan
from nesybench.errors import InputError, unknown

# Each has a module `<name>_backend`, with `refusal(traces) -> str | None` and `build(program)`.
BACKENDS = ("torch", "numba", "triton")
_FASTEST = {"cpu": "numba", "cuda": "triton"}

type Runner = Callable[[Tensor, Tensor], Tensor]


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
        kind = (traces.device, traces.dtype)
        if kind not in self._runners:
            self._runners[kind] = self._build(traces)
        name, runner = self._runners[kind]
        vars(self)["last_backend"] = name  # nn.Module's own setattr is slow
        return runner(traces, lengths)

    def _build(self, traces: Tensor) -> tuple[str, Runner]:
        name = self.backend or _FASTEST.get(traces.device.type, "torch")
        if reason := _refusal(name, traces):
            if self.backend:
                raise InputError(f"the {name} back end can't run this: {reason}")
            name = "torch"
        return name, import_module(f"nesybench.engine.{name}_backend").build(self.program)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_runners": {}}


def _refusal(name: str, traces: Tensor) -> str | None:
    if find_spec(name) is None or find_spec(f"nesybench.engine.{name}_backend") is None:
        return f"{name} is not installed"
    reason: str | None = import_module(f"nesybench.engine.{name}_backend").refusal(traces)
    return reason
