"""Logic time alone: a module's loss and its gradient on random traces, with no network."""

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from nesybench.engine.checks import deferred_checks
from nesybench.errors import InputError, Unsupported
from nesybench.logic import Spec
from nesybench.modules import LogicModule, PredicateLayer
from nesybench.registry import create_module

type Call = Callable[[], object]

MAX_VALUES = 2**28
_ROUNDS = 7


@dataclass(frozen=True)
class Batch:
    """(B, T, class atoms) probabilities, (B,) lengths and (B,) labels."""

    traces: Tensor
    lengths: Tensor
    labels: Tensor


def random_batch(
    spec: Spec, size: int, length: tuple[int, int], device: torch.device | str = "cpu"
) -> Batch:
    """What an untrained network gives: a softmax over each group, a sigmoid for any other atom."""
    shape = (size, length[1], len(spec.class_atoms))
    if size * length[1] * max(len(spec.atoms), 1) > MAX_VALUES:
        raise InputError(
            f"{size:,} traces of length {length[1]:,} over {len(spec.atoms):,} atoms are past the "
            f"limit of {MAX_VALUES:,} values; use a smaller batch"
        )
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(shape, generator=generator)
    traces = logits.sigmoid()
    for group in spec.groups:
        columns = [spec.class_atoms.index(atom) for atom in group]
        traces[..., columns] = logits[..., columns].softmax(-1)
    lengths = torch.randint(length[0], length[1] + 1, (size,), generator=generator)
    labels = torch.randint(2, (size,), generator=generator).float()
    return Batch(traces.to(device), lengths.to(device), labels.to(device))


def logic_step(
    module: LogicModule, batch: Batch, gradients: bool = True, backend: str | None = None
) -> Call:
    """The logic phase of a training step: predicates, loss and backward pass; or the value only.

    `backend` is for the predicates.
    """
    lengths, labels = batch.lengths, batch.labels
    predicates = PredicateLayer.before(module, backend)

    def atoms(traces: Tensor) -> Tensor:
        return traces if predicates is None else predicates(traces, lengths)

    def train() -> None:
        module.loss(atoms(batch.traces.detach().requires_grad_()), lengths, labels).backward()

    @torch.no_grad()
    def evaluate() -> None:
        module(atoms(batch.traces), lengths)

    return train if gradients else evaluate


def captured(step: Call, device: torch.device) -> Call:
    """`step` as a CUDA graph, whose input checks set a flag on the device, as in training."""
    flag = torch.zeros(1, dtype=torch.int32, device=device)
    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream(device))
    with deferred_checks(flag), torch.cuda.stream(stream):
        # A step that waits for the device is refused here, where that spoils no capture.
        step()
        torch.cuda.set_sync_debug_mode("error")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        with torch.cuda.graph(graph, stream=stream):
            step()
    graph.replay()
    if flag.item():
        raise FloatingPointError("the module flagged a fault on valid traces")

    def replay() -> object:
        graph.replay()
        return step, flag  # the graph reads and writes their tensors, so they must outlive it

    return replay


def time_calls[K: Hashable](
    calls: Mapping[K, Call],
    seconds: float = 0.2,
    device: torch.device | str = "cpu",
    clock: Callable[[], float] = time.perf_counter,
) -> dict[K, float]:
    """Seconds per call, in the fastest of several rounds that take about `seconds` for each call.

    The calls take turns, so that a busy machine slows them alike. Each is run once beforehand,
    which compiles it.
    """
    on_gpu = torch.device(device).type == "cuda"

    def timed(call: Call, repeats: int) -> float:
        if on_gpu:
            torch.cuda.synchronize(device)
        start = clock()
        for _ in range(repeats):
            call()
        if on_gpu:
            torch.cuda.synchronize(device)
        return (clock() - start) / repeats

    best, repeats = {}, dict.fromkeys(calls, 1)
    for key, call in calls.items():
        call()
        # A round that is too short counts for nothing: a coarse clock may not have moved.
        while (taken := timed(call, repeats[key])) * repeats[key] < seconds / _ROUNDS / 2:
            repeats[key] *= 2
        best[key] = taken
    for finished in range(1, _ROUNDS):
        for key, call in calls.items():
            if finished * best[key] * repeats[key] < seconds or finished < 3:
                best[key] = min(best[key], timed(call, repeats[key]))
    return best


@dataclass(frozen=True)
class Timing:
    """`value_ms` is the forward pass without gradients, `step_ms` the loss and its gradient."""

    module: str
    status: str = "ok"
    backend: str | None = None
    gates_per_instant: int | None = None
    compile_seconds: float | None = None
    value_ms: float | None = None
    step_ms: float | None = None
    reason: str | None = None


def time_module(name: str, spec: Spec, batch: Batch, backend: str | None = None) -> Timing:
    """Build a registered module and time its eager calls. Only bad input raises."""
    device = batch.traces.device
    try:
        start = time.perf_counter()
        module = create_module(name, spec, backend).to(device)
        step = logic_step(module, batch, backend=backend)
        step()
        first = time.perf_counter() - start
        calls = {"value": logic_step(module, batch, False, backend), "step": step}
        seconds = time_calls(calls, 0.1, device)
    except InputError:
        raise
    except Unsupported as error:
        return Timing(name, "unsupported", reason=str(error))
    except Exception as error:
        return Timing(name, "failed", reason=repr(error))
    return Timing(
        name,
        backend=module.backend,
        gates_per_instant=module.gates_per_instant,
        compile_seconds=max(first - seconds["step"], 0.0),
        value_ms=seconds["value"] * 1e3,
        step_ms=seconds["step"] * 1e3,
    )
