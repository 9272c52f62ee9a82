"""The GPU back end: one Triton launch for a whole scan, and one for its derivative.

CPU tensors run the same kernels under Triton's interpreter, which is slow and meant for tests.
"""

import hashlib
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from nesybench.engine import triton_source
from nesybench.engine.checks import clean, deferred_checks, fault_flag
from nesybench.engine.circuit import Program
from nesybench.engine.compiled import Compiled
from nesybench.engine.jit import CACHE
from nesybench.engine.loss import cross_entropy
from nesybench.engine.triton_table import tabulate

MOST_UNROLLED_GATES = 2_000
"""Of the derivative. Past this, compiling takes longer than a run gains by it."""
_MOST_TABLED_PROGRAMS = 1_024


@cache
def load(source: str, interpreted: bool) -> dict[str, Any]:
    """The kernels in `source`, by name. Triton reads source from a file only."""
    folder = CACHE / "triton"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"scan_{hashlib.sha256(source.encode()).hexdigest()[:24]}.py"
    with NamedTemporaryFile("w", dir=folder, delete=False) as draft:
        draft.write(source)
    functions = runpy.run_path(str(Path(draft.name).replace(path)))
    if interpreted:
        from triton.runtime.interpreter import InterpretedFunction as Kernel
    else:
        from triton.runtime.jit import JITFunction as Kernel
    numbers = list(triton_source.RUNTIME_NUMBERS)
    names = functions.keys() & {"forward", "backward", "cross_entropy"}
    return {name: Kernel(functions[name], do_not_specialize=numbers) for name in names}


class Runner(Compiled):
    def __init__(self, program: Program, like: Tensor) -> None:
        super().__init__(program, like)
        if like.device.type not in ("cuda", "cpu"):
            raise NotImplementedError(f"it takes CUDA tensors, not {like.device.type}")
        step = program.step
        self.unrolled = step.derivative.gate_count <= MOST_UNROLLED_GATES
        if self.unrolled:
            self.source = triton_source.unrolled(program, like.dtype)
            self._kept = len(triton_source.kept_carries(program))
        else:
            ops = {gate.op for gate in step.gates + step.derivative.gates}
            self.source = triton_source.tabled(ops, program.reverse)
            self._kept = len(program.initial)
            self._tables = {
                "forward": tabulate(step, (0.0,) * program.inputs + program.initial, like),
                "backward": tabulate(step.derivative, (), like),
            }
            self._outputs = torch.tensor(program.outputs, device=like.device)
        interpreted = not like.is_cuda
        self._kernels = load(self.source, interpreted) | load(triton_source.LOSS, interpreted)
        self._fault = torch.zeros(1, dtype=torch.int32, device=like.device)
        if like.is_cuda:
            # Compile now, while a failure can still end in the plain path.
            ones = like.new_ones(1, 1, program.inputs)
            with deferred_checks(self._fault.clone()):
                self.cross_entropy(ones, self._fault.long() + 1, like.new_ones(1), True)

    def forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Tensor, Tensor]:
        batch, time, _ = traces.shape
        saved = traces.new_empty(batch * time * self._kept * keep + 1)
        outputs = traces.new_empty(
            batch, len(self.program.outputs) if self.unrolled else self._kept
        )
        checkers = triton.cdiv(traces.numel() or batch * time, triton_source.CHECKED_PER_PROGRAM)
        with self._watched(lambda: clean(traces, lengths)) as fault:
            self._launch(
                "forward", checkers, traces, lengths, saved, outputs, fault, batch, time, int(keep)
            )
        return outputs if self.unrolled else outputs.index_select(1, self._outputs), saved

    def backward(self, traces: Tensor, lengths: Tensor, saved: Tensor, gradients: Tensor) -> Tensor:
        batch, time, _ = traces.shape
        if not self.unrolled:
            gradients = gradients.new_zeros(batch, self._kept).index_add_(
                1, self._outputs, gradients
            )
        result = torch.zeros_like(traces)
        self._launch("backward", 0, traces, lengths, saved, gradients, result, batch, time)
        return result

    def cross_entropy(
        self, traces: Tensor, lengths: Tensor, labels: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor | None]:
        outputs, saved = self.forward(traces, lengths, keep)
        batch, width = outputs.shape
        slopes = torch.empty_like(outputs) if width == 1 else torch.zeros_like(outputs)
        shares = outputs.new_empty(triton_source.LOSS_SHARES)
        with self._watched(lambda: cross_entropy(outputs[:, 0], labels)) as fault:
            self._call("cross_entropy", 1, 4, outputs, labels, slopes, shares, fault, batch, width)
        return shares.sum(), self.backward(traces, lengths, saved, slopes) if keep else None

    @contextmanager
    def _watched(self, diagnose: Callable[[], object]) -> Iterator[Tensor]:
        """The flag for a kernel's faults. Unless checks are deferred, `diagnose` raises for one."""
        deferred = fault_flag()
        yield self._fault if deferred is None else deferred
        if deferred is None and self._fault.item():
            self._fault.zero_()
            diagnose()

    def _launch(self, name: str, checkers: int, traces: Tensor, *arguments: Any) -> None:
        batch = traces.shape[0]
        if not batch:
            return
        if self.unrolled:
            scanners, lanes = triton.cdiv(batch, triton_source.LANES), triton_source.LANES
            arguments += (scanners,)
        else:
            scanners, lanes = min(batch, _MOST_TABLED_PROGRAMS), triton_source.TABLE_WIDTH
            table = self._tables[name]
            scratch = traces.new_empty(scanners * table.slots)
            arguments += (scanners, scratch, *table, self.program.inputs, self._kept)
        self._call(name, scanners + checkers, lanes // 32, traces, *arguments)

    def _call(self, name: str, programs: int, warps: int, first: Tensor, *rest: Any) -> None:
        # Triton launches on the current device; its interpreter computes masked lanes too.
        with torch.cuda.device_of(first) if first.is_cuda else np.errstate(all="ignore"):
            self._kernels[name][(programs,)](first, *rest, num_warps=warps, enable_fp_fusion=False)
