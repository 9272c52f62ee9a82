"""Learning curves, from the runs.jsonl beside each results file."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from nesybench.errors import InputError
from nesybench.leaderboard.entries import Entry
from nesybench.leaderboard.statistics import Floats
from nesybench.results import JOURNAL_FILE, Row, grouped

_IDENTITY = (
    *("suite", "task", "module", "seed", "status", "task_hash", "module_hash"),
    *("precision", "machine", "device", "backend"),
)

type Curves = dict[tuple[str, ...], dict[str, Floats]]


def read_curves(results_files: Iterable[Path]) -> Curves:
    curves: Curves = {}
    for path in sorted({file.with_name(JOURNAL_FILE) for file in results_files}):
        if not path.is_file():
            continue
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    record = json.loads(line)
                except ValueError:
                    continue  # a write that was cut short; results.csv has no row for it either
                try:
                    curves[_identity(record["row"])] = {
                        name: np.array(values, dtype=float).reshape(len(values))
                        for name, values in (record.get("curves") or {}).items()
                    }
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    raise InputError(f"{path}, line {number} is not a stored run") from error
    return curves


def mean_curve(curves: Curves, entry: Entry, metric: str) -> Floats | None:
    """The mean over seeds, if every finished seed has a curve: a part of them could mislead."""
    found = [
        (row["seed"], curve)
        for row in entry.rows
        if row["status"] == "ok" and len(curve := curves.get(_identity(row), {}).get(metric, ()))
    ]
    seeds = grouped(found, lambda pair: pair[0])
    if seeds.keys() != entry.finished or len({len(curve) for _, curve in found}) != 1:
        return None
    total = sum(np.asarray(curve) / len(same) for same in seeds.values() for _, curve in same)
    return np.asarray(total / len(seeds))


def _identity(row: Row) -> tuple[str, ...]:
    return tuple("" if row.get(column) is None else str(row[column]) for column in _IDENTITY)
