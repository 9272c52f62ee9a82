"""Handing runs to workers, and their records back to the caller's thread."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Protocol

from nesybench.runs.plan import Run
from nesybench.runs.record import Record

ATTEMPTS = 3
_TICK_SECONDS = 0.5


class WorkerLost(Exception):
    """The worker went away through no fault of the run, which is worth another attempt."""


class Worker(Protocol):
    def prepare(self) -> None:
        """Wait until this worker can take a run."""

    def perform(self, run: Run, on_epoch: Callable[[int], None]) -> Record: ...

    def close(self) -> None:
        """Stop at once. It is called from another thread than the one inside `perform`."""


class Listener(Protocol):
    """`wanted` and `advanced` are called from the workers' threads, the rest from the caller's."""

    def wanted(self, run: Run) -> bool: ...
    def advanced(self, run: Run, epochs: int) -> None: ...
    def finished(self, run: Run, record: Record | None) -> None: ...
    def tick(self) -> None: ...


def dispatch(runs: Sequence[Run], workers: Sequence[Worker], listener: Listener) -> None:
    """Give each run to the next free worker. One that is no longer wanted has no record."""
    waiting: SimpleQueue[Run | None] = SimpleQueue()
    done: SimpleQueue[tuple[Run, Record | None] | Exception] = SimpleQueue()
    losses: Counter[object] = Counter()
    closing = threading.Event()

    def attempt(worker: Worker, run: Run) -> None:
        record = None
        try:
            if listener.wanted(run):
                record = worker.perform(run, lambda epochs: listener.advanced(run, epochs))
        except WorkerLost as error:
            losses[run.key] += 1
            if losses[run.key] < ATTEMPTS:
                waiting.put(run)
                return
            record = run.record().stopped("failed", f"lost {ATTEMPTS} workers in turn: {error}")
        # Closing kills the workers, and that is no failure of their runs.
        if not closing.is_set():
            done.put((run, record))

    def serve(worker: Worker) -> None:
        try:
            while not closing.is_set():
                worker.prepare()
                if (run := waiting.get()) is not None and not closing.is_set():
                    attempt(worker, run)
        except Exception as error:
            done.put(error)

    for run in runs:
        waiting.put(run)
    remaining = len(runs)
    try:
        for worker in workers:
            threading.Thread(target=serve, args=[worker], daemon=True).start()
        while remaining:
            try:
                event = done.get(timeout=_TICK_SECONDS)
            except Empty:
                listener.tick()
                continue
            if isinstance(event, Exception):
                raise event
            remaining -= 1
            try:
                listener.finished(*event)
            except KeyboardInterrupt:
                done.put(event)  # it may not be stored yet
                raise
    finally:
        closing.set()
        for worker in workers:
            waiting.put(None)
            worker.close()
        # An interrupt may have come between a run's end and its storing.
        while not done.empty():
            if not isinstance(event := done.get(), Exception):
                listener.finished(*event)
