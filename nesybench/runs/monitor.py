"""What the user sees while runs are under way."""

import time
from collections.abc import Sequence
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from nesybench.runs.estimate import Estimate
from nesybench.runs.plan import Run
from nesybench.runs.record import Record


class Monitor:
    """Bars on a terminal or in a notebook, and a line for each run in a log."""

    def __init__(self, runs: Sequence[Run], workers: int, console: Console) -> None:
        self.estimate = Estimate(runs)
        self._total = self._left = len(runs)
        self._workers = workers
        self._console = console
        self._live = (console.is_terminal or console.is_jupyter) and not console.quiet
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not self._live,
        )
        self._overall = self._progress.add_task("runs", total=len(runs), note="")
        self._running: dict[object, tuple[Run, TaskID, float, float]] = {}
        self._traced: set[str] = set()

    def __enter__(self) -> Monitor:
        self._progress.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._live:
            self._progress.stop()

    def advanced(self, run: Run, epochs: int) -> None:
        if run.key in self._running:
            _, bar, started, _ = self._running[run.key]
        else:
            bar = self._progress.add_task(f"  {run}", total=run.task.epochs, note="epochs")
            started = time.monotonic()
        self._running[run.key] = run, bar, started, epochs / run.task.epochs
        self._progress.update(bar, completed=epochs)

    def finished(self, run: Run, record: Record | None) -> None:
        if running := self._running.pop(run.key, None):
            self._progress.remove_task(running[1])
        self._left -= 1
        self.estimate.remove(run)
        self._progress.advance(self._overall)
        if record is None:
            return
        if record.status == "ok":
            self.estimate.observe(run, record)
        # One traceback a module is enough to debug it; failures.log has them all.
        if record.traceback and run.method.label not in self._traced:
            self._traced.add(run.method.label)
            self._console.print(record.traceback.rstrip(), style="dim")
        if record.status != "ok" or not self._live:
            count = f"[{self._total - self._left}/{self._total}]"
            outlook = f" ({self._outlook()})" if self._left else ""
            self._console.print(f"{count} {run}: {_result(record)}{outlook}")
        self.tick()

    def tick(self) -> None:
        if self._live:
            self._progress.update(self._overall, note=self._outlook())

    def _outlook(self) -> str:
        now = time.monotonic()
        running = [(run, done, now - since) for run, _, since, done in list(self._running.values())]
        seconds = self.estimate.seconds(self._workers, running)
        return f"{self._left:,} left" + ("" if seconds is None else f", about {_span(seconds)}")


def _result(record: Record) -> str:
    if record.status != "ok":
        return f"{record.status}: {record.row['reason']}"
    scores = {name: record.row.get(f"{name}_accuracy") for name in ("image", "sequence")}
    shown = ", ".join(f"{name} {score:.1%}" for name, score in scores.items() if score is not None)
    return f"{shown} in {record.seconds:.1f} s"


def _span(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
