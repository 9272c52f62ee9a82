"""The GPU back end: one Triton launch for a whole scan, and one for its derivative.

CPU tensors run the same kernels under Triton's interpreter, which is slow and meant for tests.
"""

import hashlib
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from nesybench.engine import torch_backend, triton_source
from nesybench.engine.checks import explain, fault_flag
from nesybench.engine.circuit import Program
from nesybench.engine.jit import CACHE
from nesybench.engine.triton_table import tabulate

MOST_UNROLLED_GATES = 2_000
"""Of the derivative. Past this, compiling takes longer than a run gains by it."""
_MOST_TABLED_PROGRAMS = 1_024


def refusal(traces: Tensor) -> str | None:
    if traces.device.type not in ("cuda", "cpu"):
        return f"it takes CUDA tensors, not {traces.device.type}"
    if traces.dtype not in (torch.float32, torch.float64):
        return f"it takes float32 and float64, not {traces.dtype}"
    return None


def build(program: Program) -> Callable[[Tensor, Tensor], Tensor]:
    built: dict[tuple[torch.device, torch.dtype], Kernels] = {}

    def run(traces: Tensor, lengths: Tensor) -> Tensor:
        kind = (traces.device, traces.dtype)
        if kind not in built:
            built[kind] = Kernels(program, traces)
        outputs: Tensor = _Scan.apply(built[kind], traces, lengths.contiguous())
        return outputs

    return run


@cache
def load(source: str, interpreted: bool) -> dict[str, Any]:
    """The `forward` and `backward` kernels of `source`. Triton reads source from a file only."""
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
    return {
        name: Kernel(functions[name], do_not_specialize=numbers) for name in ("forward", "backward")
    }


class Kernels:
    """A program's kernels for tensors of one device and dtype."""

    def __init__(self, program: Program, like: Tensor) -> None:
        self.program = program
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
        self._kernels = load(self.source, not like.is_cuda)
        self._fault = torch.zeros(1, dtype=torch.int32, device=like.device)

    def forward(self, traces: Tensor, lengths: Tensor, keep: bool) -> tuple[Tensor, Tensor]:
        """The outputs, and with `keep` the carries that `backward` needs."""
        batch, time, _ = traces.shape
        saved = traces.new_empty(batch * time * self._kept * keep + 1)
        outputs = traces.new_empty(
            batch, len(self.program.outputs) if self.unrolled else self._kept
        )
        deferred = fault_flag()
        fault = self._fault if deferred is None else deferred
        checkers = triton.cdiv(traces.numel() or batch * time, triton_source.CHECKED_PER_PROGRAM)
        self._launch(
            "forward", checkers, traces, lengths, saved, outputs, fault, batch, time, int(keep)
        )
        if deferred is None and fault.item():
            fault.zero_()
            raise explain(traces, lengths)
        return outputs if self.unrolled else outputs.index_select(1, self._outputs), saved

    def backward(self, traces: Tensor, lengths: Tensor, saved: Tensor, gradients: Tensor) -> Tensor:
        batch, time, _ = traces.shape
        if not self.unrolled:
            gradients = gradients.new_zeros(batch, self._kept).index_add_(
                1, self._outputs, gradients
            )
        result = torch.zeros_like(traces)
        self._launch(
            "backward", 0, traces, lengths, saved, gradients.contiguous(), result, batch, time
        )
        return result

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
        # Triton launches on the current device; its interpreter computes masked lanes too.
        with torch.cuda.device_of(traces) if traces.is_cuda else np.errstate(all="ignore"):
            self._kernels[name][(scanners + checkers,)](
                traces, *arguments, num_warps=lanes // 32, enable_fp_fusion=False
            )


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Kernels, traces: Tensor, lengths: Tensor) -> Tensor:
        keep = ctx.needs_input_grad[1]
        outputs, saved = kernels.forward(traces.detach().contiguous(), lengths, keep)
        ctx.kernels = kernels
        ctx.save_for_backward(traces, lengths, saved)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[None, Tensor, None]:
        traces, lengths, saved = ctx.saved_tensors
        if torch.is_grad_enabled():
            program = ctx.kernels.program
            result = torch_backend.differentiable_gradient(program, traces, lengths, gradients)
        else:
            result = ctx.kernels.backward(traces.detach().contiguous(), lengths, saved, gradients)
        return None, result, None
