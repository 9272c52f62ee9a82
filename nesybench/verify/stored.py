"""Rows against each other, and against the runs stored beside them. No data is needed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from nesybench.results import ACCURACIES, CIRCUMSTANCES, JOURNAL_FILE, ROUNDING, TIMES, Row, grouped
from nesybench.runs.record import Record
from nesybench.verify.claims import Check, Claim, differences

NAMES = ("suite", "task", "settings", "module", "seed")
_STORED = (
    *("status", *ACCURACIES, *TIMES, "epochs", "gates_per_instant"),
    *("task_hash", "data_hash", "module_hash", "data_seed", "training_seed"),
    *("device", "threads", "jobs", "backend", "captured", "precision"),
)
_CURVE_ROUNDING = 5e-5  # curves are stored to four digits


def check_rows(claims: Sequence[Claim]) -> None:
    """Rows of one data set give one hash, and copies of one run the same accuracies."""
    faults = {claim: list(_contradictions(claim.row)) for claim in claims}
    for shared, columns in (
        (("task_hash", "seed"), ("data_hash", "data_seed", "majority_accuracy")),
        ((*NAMES, "task_hash", *CIRCUMSTANCES), ACCURACIES),
    ):
        known = (claim for claim in claims if claim.finished and claim.row["task_hash"])
        for group in grouped(known, lambda claim: claim.cells(*shared)).values():  # noqa: B023
            # The commonest values are the reference, so that one odd row doesn't fail the rest.
            usual = max(grouped(group, lambda c: c.cells(*columns)).values(), key=len)[0]  # noqa: B023
            given = {name: usual.row[name] for name in columns if usual.row[name] is not None}
            for claim in group:
                faults[claim] += differences(claim.row, given, usual.place)
    for claim in claims:
        claim.judge(Check.ROWS, dict.fromkeys(faults[claim]))


def _contradictions(row: Row) -> Iterator[str]:
    yield from differences(row, {"training_seed": row["seed"]}, "the column seed")
    plain, permuted = row["image_accuracy"], row["permuted_image_accuracy"]
    if plain is None or permuted is None:
        return
    if permuted < plain - 2 * ROUNDING:
        yield "image_accuracy is above permuted_image_accuracy, which is its upper bound"
    elif row["shortcut"] == "none" and permuted > plain + 2 * ROUNDING:
        yield "permuted_image_accuracy is above image_accuracy, though the task has no shortcut"


def check_stored(claims: Sequence[Claim], notify: Callable[[str], None]) -> None:
    """Each row against the journal beside its file: the cells, the curves and the confusion."""
    journals = grouped(claims, lambda claim: Path(claim.row["source"]).with_name(JOURNAL_FILE))
    for journal, beside in journals.items():
        present = journal.is_file()
        records = _read_journal(journal, notify) if present else {}
        for claim in beside:
            if attempts := records.get(claim.cells(*NAMES)):
                _compare(claim, attempts)
            elif present:
                claim.skip(f"{journal} doesn't hold the run", Check.STORED)
            else:
                claim.skip(f"there is no {journal}", Check.STORED)
        if omitted := records.keys() - {claim.cells(*NAMES) for claim in beside}:
            example = Claim(dict(zip(NAMES, min(omitted, key=str), strict=True)))
            notify(f"{len(omitted):,} of the runs in {journal} have no row, such as {example}.")


def _read_journal(
    path: Path, notify: Callable[[str], None]
) -> dict[tuple[object, ...], list[Record]]:
    """Not through `Store`, which writes to the folder that it opens."""
    records = defaultdict(list)
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            record = Record.from_line(line)
            names = [record.row.get(name, "") for name in NAMES] if record else [None]
            if record and all(isinstance(name, str | int) for name in names):
                records[tuple(None if name == "" else name for name in names)].append(record)
            elif line.strip():
                notify(f"{path}, line {number} is damaged and was skipped.")
    return records


def _compare(claim: Claim, attempts: list[Record]) -> None:
    """The journal keeps every attempt under these names, and the row must be one of them."""

    def departures(record: Record) -> list[str]:
        stored = {name: record.row.get(name) for name in _STORED}
        found = differences(claim.row, stored, JOURNAL_FILE)
        if claim.row["image_accuracy"] is None and stored["image_accuracy"] is not None:
            found.append(f"image_accuracy is empty, but not in {JOURNAL_FILE}")
        return found

    claim.stored = record = min(reversed(attempts), key=lambda record: len(departures(record)))
    faults = departures(record)
    if not faults and claim.finished:
        try:
            faults = [*_curve_faults(claim.row, record), *_confusion_faults(claim, record)]
        except AttributeError, TypeError, ValueError, OverflowError:
            faults = [f"the curves or the confusion matrices in {JOURNAL_FILE} are malformed"]
            claim.stored = None
    claim.judge(Check.STORED, faults)


def _curve_faults(row: Row, record: Record) -> Iterator[str]:
    if not record.curves:
        yield f"{JOURNAL_FILE} has no curves for this finished run"
    for name, curve in record.curves.items():
        if np.array(curve, dtype=float).ndim != 1 or not curve:
            raise ValueError(name)
        yield from differences(row, {"epochs": len(curve)}, f"the {name} curve")
        if name in ACCURACIES:
            yield from differences(row, {name: curve[-1]}, "its curve", _CURVE_ROUNDING)


def _confusion_faults(claim: Claim, record: Record) -> Iterator[str]:
    outputs = {stream.name: stream.output for stream in claim.task.streams} if claim.task else {}
    accuracies = []
    for stream, rows in record.confusion.items():
        counts = np.array(rows, dtype=np.int64)
        height, width = counts.shape
        if counts.min() < 0 or not counts.any() or width not in (height, 4):
            raise ValueError(stream)
        # A sigmoid stream has [tn, fp, fn, tp] for each fact, and counts every image in each row.
        facts = width == 4 and len(set(counts.sum(1))) == 1
        if facts and height == width and stream not in outputs:
            return  # without the task, four facts can't be told from four even classes
        facts = facts and outputs.get(stream) != "softmax"
        accuracies.append(float((counts[:, ::3].sum() if facts else counts.trace()) / counts.sum()))
    measured = {"image_accuracy": fmean(accuracies) if accuracies else None}
    yield from differences(claim.row, measured, "the confusion matrices")
