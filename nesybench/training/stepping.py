"""Runs training steps and times their logic phase: plainly, or replayed as CUDA graphs."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from nesybench.training.perception import Sizes

type Step = Callable[[Tensor, Sizes], Iterator[None]]
"""A step is a generator that pauses before its logic phase and after it."""

_log = logging.getLogger("nesybench")


class Stepper:
    """Runs each step as it is written."""

    captured = False

    def __init__(self, step: Step) -> None:
        self._step = step
        self._seconds = 0.0

    def __call__(self, rows: Tensor, sizes: Sizes) -> None:
        phases = self._phases(rows, sizes)
        next(phases)
        with self._timed():
            next(phases)
        next(phases, None)

    def logic_seconds(self) -> float:
        """The time spent in logic phases so far. On a GPU this waits for the work."""
        return self._seconds

    def _phases(self, rows: Tensor, sizes: Sizes) -> Iterator[None]:
        return self._step(rows, sizes)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds += time.perf_counter() - start


class CudaStepper(Stepper):
    """Runs each batch size once plainly, and from then on as three graphs, one a phase.

    The timing events go into the stream between the phases. So they start when the network's queued
    work has ended, and nothing waits for them until the epoch is over.
    """

    def __init__(self, step: Step, capture: bool) -> None:
        super().__init__(step)
        self._capture = capture
        self._events: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []
        self._seen: set[Sizes] = set()
        self._graphs: dict[Sizes, tuple[Tensor, list[torch.cuda.CUDAGraph]]] = {}
        # A step leaves nothing in the pool for the next, so all sizes can share it.
        self._pool = torch.cuda.graph_pool_handle()

    def logic_seconds(self) -> float:
        torch.cuda.current_stream().synchronize()
        self._seconds += sum(start.elapsed_time(end) for start, end in self._events) / 1000
        self._events.clear()
        return self._seconds

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        yield
        end.record()
        self._events.append((start, end))

    def _phases(self, rows: Tensor, sizes: Sizes) -> Iterator[None]:
        if self._capture and sizes in self._seen and sizes not in self._graphs:
            try:
                self._graphs[sizes] = self._record(rows.clone(), sizes)
            except Exception as error:
                # Recording runs nothing, so the weights are as they were.
                _log.warning("running without CUDA graphs: %s", str(error).partition("\n")[0])
                self._capture = False
                _reset_generator()
            self.captured = self._capture
        self._seen.add(sizes)
        if not self.captured or sizes not in self._graphs:
            yield from self._step(rows, sizes)
            return
        static_rows, graphs = self._graphs[sizes]
        static_rows.copy_(rows)
        for graph in graphs:
            graph.replay()
            yield

    def _record(self, rows: Tensor, sizes: Sizes) -> tuple[Tensor, list[torch.cuda.CUDAGraph]]:
        if not self._graphs:
            torch.cuda.empty_cache()  # the graphs' pool can't reuse what the plain steps cached
        phases, graphs = self._step(rows, sizes), [torch.cuda.CUDAGraph() for _ in range(3)]
        for graph in graphs:
            graph.capture_begin(self._pool)
            try:
                with _no_waiting():
                    next(phases, None)
            finally:
                graph.capture_end()
        return rows, graphs


@contextmanager
def _no_waiting() -> Iterator[None]:
    """Make torch refuse to wait for the device, before the driver does and spoils the capture."""
    mode = torch.cuda.get_sync_debug_mode()
    torch._C._cuda_set_sync_debug_mode(2)  # the public setter warns on every use
    try:
        yield
    finally:
        torch._C._cuda_set_sync_debug_mode(mode)


def _reset_generator() -> None:
    """A spoilt capture leaves the random generator in capture mode, until a good one ends."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    torch.zeros(1, device="cuda")
    graph.capture_end()


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Repeatable kernels, on a stream that can be captured. The caller's random state is kept."""
    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
        return
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    _stream(device).wait_stream(torch.cuda.current_stream(device))
    try:
        with (
            torch.random.fork_rng(devices=[device]),
            torch.enable_grad(),
            torch.cuda.device(device),
            torch.cuda.stream(_stream(device)),
        ):
            yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before
