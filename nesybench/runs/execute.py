"""One run, from its data to its record, in this process."""

import math
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from nesybench import training
from nesybench.audit import shortcuts_of
from nesybench.errors import Unsupported
from nesybench.runs.plan import Run
from nesybench.runs.provenance import provenance
from nesybench.runs.record import Record
from nesybench.tasks import Task, TaskData, generate

_latest_data: dict[tuple[str, int, Path | None], TaskData] = {}


def execute(
    run: Run, on_start: Callable[[Record], None], on_epoch: Callable[[int], None]
) -> Record:
    """Never raises for a run that goes wrong: the record says why.

    `on_start` is called just before the module's code is, with all that is known by then. That is
    the row to keep if the process never comes back.
    """
    record = run.record()
    try:
        torch.set_num_threads(run.threads)
        record = record.with_columns(**provenance(run.setup.device))
        data, shortcuts = _data(run.task, run.seed, run.data_dir), shortcuts_of(run.task)
        record = record.with_columns(
            data_hash=data.hash, data_seed=data.seed, shortcut=str(shortcuts)
        )
        on_start(record)
        started = time.monotonic()
        outcome = training.train(run.task, data, run.method.label, run.seed, run.setup, on_epoch)
        seconds = time.monotonic() - started
        permuted = shortcuts.permuted_accuracy(outcome.confusion) if outcome.confusion else None
        metrics = outcome.metrics | {"permuted_image_accuracy": permuted}
        return replace(
            record.with_columns(status="ok", **{k: _plain(v) for k, v in metrics.items()}),
            seconds=round(seconds, 3),
            curves={name: list(map(_short, curve)) for name, curve in outcome.curves.items()},
            confusion={name: np.asarray(c).tolist() for name, c in outcome.confusion.items()},
            weights=training.weights_file(run.task, data, outcome.weights)
            if outcome.weights
            else None,
        )
    except Unsupported as error:
        return record.stopped("unsupported", str(error))
    except BaseException as error:  # a plugin may also call sys.exit
        failed = record.stopped("failed", "".join(traceback.format_exception_only(error)))
        return replace(failed, traceback=traceback.format_exc())


def _data(task: Task, seed: int, data_dir: Path | None) -> TaskData:
    """Consecutive runs mostly differ in the module alone, so the latest data set is kept."""
    key = task.hash, seed, data_dir
    if key not in _latest_data:
        _latest_data.clear()
        _latest_data[key] = generate(task, seed, data_dir)
    return _latest_data[key]


def _plain[T](value: T) -> T | None:
    """A value that strict JSON can hold."""
    plain = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(plain, float) and not math.isfinite(plain) else plain


def _short(value: float | None) -> float | None:
    """Four digits are enough to draw a curve, and halve the size of a stored run."""
    return None if value is None else _plain(float(f"{value:.4g}"))
