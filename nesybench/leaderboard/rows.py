"""Which rows belong together, and which are the same run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nesybench.errors import InputError
from nesybench.results import ACCURACIES, CIRCUMSTANCES, ROUNDING, Row, grouped, rows_of

STANDARD_PRECISIONS = ("", "float32")

# Rows that differ in one of these are replicas. The other two have set rows apart before.
_REPLICATING = [name for name in CIRCUMSTANCES if name not in ("precision", "module_hash")]


@dataclass(frozen=True)
class Edition:
    """A suite at one version and under one set of settings. Editions are never pooled."""

    suite: str
    version: int | None
    settings: str


def sort_rows(results: pd.DataFrame) -> dict[Edition, dict[str, dict[str, list[Row]]]]:
    """The distinct runs, by edition, task and module."""
    rows = rows_of(results)
    editions: dict[Edition, list[Row]] = defaultdict(list)
    for (edition, _), task_rows in grouped(rows, lambda r: (_edition(r), r["task"])).items():
        for settings, same in _definitions(task_rows, edition.settings).items():
            editions[Edition(edition.suite, edition.version, settings)] += same
    return {edition: _by_task(rows) for edition, rows in editions.items()}


def _edition(row: Row) -> Edition:
    precision = "" if row["precision"] in STANDARD_PRECISIONS else row["precision"]
    return Edition(row["suite"], row["suite_version"], f"{row['settings']} {precision}".strip())


def _definitions(rows: list[Row], settings: str) -> dict[str, list[Row]]:
    """Split rows that give one task name to different tasks. The commonest keeps the edition."""
    usual_hash = _commonest(rows, "task_hash")
    by_hash = grouped(rows, lambda row: row["task_hash"] or usual_hash)
    usual_epochs = {key: _commonest(same, "epochs") for key, same in by_hash.items()}

    def definition(row: Row) -> tuple[str | None, int | None]:
        task_hash = row["task_hash"] or usual_hash
        # A run that did not finish may give no epochs, or only those that it reached.
        epochs = row["epochs"] if row["status"] == "ok" else None
        return task_hash, epochs or usual_epochs[task_hash]

    groups = grouped(rows, definition)
    main, *others = sorted(groups, key=lambda key: (-len(groups[key]), -(key[1] or 0), str(key)))
    named = {settings: groups[main]}
    for task_hash, epochs in others:
        parts = [
            settings,
            f"epochs={epochs}" if epochs != main[1] else "",
            f"task_hash={task_hash}" if task_hash != main[0] else "",
        ]
        named[" ".join(filter(None, parts))] = groups[task_hash, epochs]
    return named


def _commonest(rows: Iterable[Row], column: str) -> Any:
    counts = Counter(row[column] for row in rows if row[column])
    return max(counts, key=lambda value: (counts[value], value), default=None)


def _by_task(rows: list[Row]) -> dict[str, dict[str, list[Row]]]:
    """A module's name gains its version, or its source's hash, where rows disagree on these."""
    versions = {
        module: {row["module_version"] for row in same} - {""}
        for module, same in grouped(rows, lambda row: row["module"]).items()
    }

    def versioned(row: Row) -> str:
        module: str = row["module"]
        return f"{module} v{row['module_version'] or '?'}" if len(versions[module]) > 1 else module

    tasks: dict[str, dict[str, list[Row]]] = defaultdict(dict)
    for (task, name), same in grouped(rows, lambda row: (row["task"], versioned(row))).items():
        usual = _commonest(same, "module_hash")
        sources = grouped(same, lambda row: row["module_hash"] or usual)  # noqa: B023
        short = len({str(source)[:7] for source in sources}) == len(sources)
        for source, runs in sources.items():
            suffix = f" @{source[:7] if short else source}" if len(sources) > 1 else ""
            tasks[task][name + suffix] = _distinct(runs)
    return dict(tasks)


def _distinct(rows: list[Row]) -> list[Row]:
    """One row per run, in an order that does not depend on the order of the files."""
    claims = grouped(
        rows, lambda row: (row["seed"], row["status"], *(str(row[name]) for name in _REPLICATING))
    )
    distinct = []
    for key in sorted(claims):
        first, *others = sorted(
            claims[key], key=lambda row: (row["train_seconds"] or math.inf, row["source"])
        )
        for other in others:
            _check_agreement(first, other)
        distinct.append(first)
    return distinct


def _check_agreement(first: Row, second: Row) -> None:
    for metric in ACCURACIES:
        a, b = first[metric], second[metric]
        if a is not None and b is not None and abs(a - b) > ROUNDING:
            raise InputError(
                f"two rows claim the same run on the same machine ({first['suite']}, "
                f"{first['task']}, {first['module']}, seed {first['seed']}) and disagree: "
                f"{metric} is {a} in {first['source']}, line {first['line']}, "
                f"and {b} in {second['source']}, line {second['line']}"
            )
