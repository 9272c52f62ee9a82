"""How long the remaining runs should take."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from nesybench.runs.plan import Run
from nesybench.runs.record import Record


@dataclass
class _Pace:
    seconds: float = 0.0
    images: float = 0.0


class Estimate:
    """Scales the seconds per training image seen so far to the images that remain.

    A cell takes its own pace where it has one, then that of its module on the same network, then
    that of the network, then that of all runs.
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        self._remaining: Counter[str] = Counter()
        self._examples: dict[str, Run] = {}
        self._paces: defaultdict[tuple[str, ...], _Pace] = defaultdict(_Pace)
        for run in runs:
            self._remaining[run.cell] += 1
            self._examples[run.cell] = run

    def observe(self, run: Run, record: Record) -> None:
        # Compiling is mostly paid once, by the first runs.
        seconds = max(0.0, record.seconds - (record.row.get("compile_seconds") or 0.0))
        for kind in _kinds(run):
            self._paces[kind].seconds += seconds
            self._paces[kind].images += _images(run)

    def remove(self, run: Run) -> None:
        self._remaining[run.cell] -= 1

    def seconds(self, workers: int, running: Iterable[tuple[Run, float, float]]) -> float | None:
        """`running` holds each unfinished run with its share done and the seconds that took."""
        running = [(run, share, spent) for run, share, spent in running if share]
        if self._paces:
            fallback = self._paces[()]
        elif running:
            fallback = _Pace(
                sum(spent for _, _, spent in running),
                sum(share * _images(run) for run, share, _ in running),
            )
        else:
            return None

        def duration(run: Run) -> float:
            pace = next((self._paces[k] for k in _kinds(run) if k in self._paces), fallback)
            return _images(run) * pace.seconds / pace.images

        total = sum(n * duration(self._examples[cell]) for cell, n in self._remaining.items() if n)
        total -= sum(share * duration(run) for run, share, _ in running)
        return max(total, 0.0) / max(1, min(workers, self._remaining.total()))


def _kinds(run: Run) -> list[tuple[str, ...]]:
    return [("cell", run.cell), (run.task.perception, run.method.label), (run.task.perception,), ()]


def _images(run: Run) -> float:
    task = run.task
    return task.epochs * task.sequences * len(task.streams) * sum(task.length) / 2
