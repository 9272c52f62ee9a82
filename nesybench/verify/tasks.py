"""Rows against their tasks, and against the data that those generate here."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nesybench import registry, training
from nesybench.errors import InputError
from nesybench.results import ROUNDING, Row, grouped
from nesybench.tasks import MissingImages, Sequences, Suite, Task, generate, load_suite, mnist
from nesybench.tasks.sources import load_images
from nesybench.verify.claims import Check, Claim, differences

_SETTINGS = re.compile(r"(?:epochs=(\d{1,9}))? ?(validation)?")
# Symbols and labels are drawn apart from images, so any set with enough classes gives the same.
_STAND_IN = "glyphs"


def check_tasks(claims: Sequence[Claim], suite_files: Iterable[Path]) -> None:
    """Gives each claim its task, if this machine has the very one that the row was made from."""
    suites = _suites({claim.row["suite"] for claim in claims}, suite_files)
    by_task = grouped(claims, lambda c: c.cells("suite", "suite_version", "task", "settings"))
    for (suite, version, name, settings), group in by_task.items():
        try:
            task = _task(suites, suite, version, name, settings)
        except InputError as error:
            for claim in group:
                claim.skip(str(error), Check.TASK)
            continue
        for claim in group:
            if task is None:
                claim.judge(Check.TASK, [f"the suite {suite!r} has no task {name!r}"])
                continue
            defined = {
                "task_hash": task.hash,
                "epochs": task.epochs if claim.finished else claim.row["epochs"],
                "classes": max(stream.classes for stream in task.streams),
                "length": task.length[1],
            }
            claim.judge(Check.TASK, differences(claim.row, defined, "the suite here"))
            if claim.outcome(Check.TASK) == "passed":
                claim.task = task
                if claim.row["task_hash"] is None:
                    claim.skip("the row has no task_hash", Check.TASK)


def _suites(wanted: set[str], files: Iterable[Path]) -> list[Suite]:
    """The user's files, then installed ones. A row's suite is a name here, and never a path."""
    suites = [load_suite(file) for file in files]
    for name, file in registry.suites().items():
        if name in wanted:
            suites.append(load_suite(file))
    if wanted - {suite.name for suite in suites}:
        # A plugin's suite may have another name than its file.
        for name, file in registry.suites().items():
            with suppress(InputError):
                suites += [] if name in wanted else [load_suite(file)]
    return suites


def _task(
    suites: list[Suite], suite: str, version: int | None, name: str, settings: str | None
) -> Task | None:
    """None if the suite lacks the task. InputError says what this machine lacks to judge it."""
    named = [known for known in suites if known.name == suite]
    if not named:
        raise InputError(f"the suite {suite!r} is not installed; give it by --suite or --plugin")
    found = next((known for known in named if version in (None, known.version)), None)
    if found is None:
        raise InputError(
            f"the suite {suite!r} is at version {named[0].version} here, and the rows are of "
            f"version {version}; give that one by --suite"
        )
    if not (changes := _SETTINGS.fullmatch(settings or "")):
        raise InputError(f"the settings {settings!r} are unknown to this version of nesybench")
    task = next((task for task in found.tasks if task.name == name), None)
    if task is None:
        return None
    task = task.changed(int(changes[1]) if changes[1] else None, bool(changes[2]))
    try:
        training.find_perception(task.perception)
        task.hash  # noqa: B018 - it looks up the task's image sets
    except InputError as error:
        raise InputError(f"{error}; a plugin is given by --plugin") from error
    return task


def check_data(claims: Sequence[Claim], data_dir: Path | None, download: bool) -> None:
    """Generates each data set once. Without its images, the labels can still be checked."""
    finished = [claim for claim in claims if claim.finished]
    by_task = grouped(finished, lambda claim: claim.task and claim.task.hash)
    for claim in by_task.pop(None, []):
        claim.skip("the task is not confirmed", Check.LABELS, Check.DATA)
    tasks = [(group[0].task, group) for group in by_task.values() if group[0].task]
    missing = _missing_images([task for task, _ in tasks], data_dir, download)
    for task, group in tasks:
        absent = [missing[stream.images] for stream in task.streams if stream.images in missing]
        streams = (replace(s, images=_STAND_IN) if s.images in missing else s for s in task.streams)
        available = replace(task, streams=tuple(streams))
        for seed, seeded in grouped(group, lambda claim: claim.row["seed"]).items():
            _check_seed(seeded, available, seed, data_dir, absent[0] if absent else None)


def _missing_images(tasks: list[Task], data_dir: Path | None, download: bool) -> dict[str, str]:
    """Why each image set that is not on this machine is not."""
    users = {s.images: task for task in tasks if not task.recorded for s in task.streams}
    missing = {}
    with tempfile.TemporaryDirectory() as empty:
        for name, task in users.items():
            known = mnist.SETS.get(name)
            try:
                # A set is downloaded only when no folder is given.
                load_images(task, name, data_dir or (empty if known and not download else None))
            except MissingImages as error:
                quiet = known and not download and not data_dir
                title = known.title if known else name
                missing[name] = (
                    f"{title} is not on this machine, and --no-train downloads nothing; "
                    "give its folder by --data-dir"
                    if quiet
                    else " ".join(str(error).split())
                )
    return missing


def _check_seed(
    claims: list[Claim], task: Task, seed: int, data_dir: Path | None, absent: str | None
) -> None:
    try:
        data = generate(task, seed, data_dir)
    except InputError as error:
        for claim in claims:
            if absent:
                claim.skip(absent, Check.LABELS, Check.DATA)
            else:
                claim.judge(Check.DATA, [f"the data can't be generated: {error}"])
        return
    shown = _shown(task, data.test)
    for claim in claims:
        row = claim.row
        faults = differences(row, {"data_seed": data.seed}, "the data made here")
        faults += _label_faults(row, data.test)
        if claim.stored and claim.outcome(Check.STORED) == "passed":
            counted = {name: _totals(task, name, c) for name, c in claim.stored.confusion.items()}
            if counted != shown:
                faults.append("the confusion matrices count other images than the test set has")
        claim.judge(Check.LABELS, faults)
        if absent or row["data_hash"] is None:
            claim.skip(absent or "the row has no data_hash", Check.DATA)
        else:
            claim.judge(
                Check.DATA, differences(row, {"data_hash": data.hash}, "the data made here")
            )
        claim.has_images = not absent


def _label_faults(row: Row, test: Sequences) -> Iterator[str]:
    """Some count of right positives and right negatives must give both sequence accuracies."""
    total, positives = len(test), int(test.labels.sum())
    negatives = total - positives
    majority = {"majority_accuracy": max(positives, negatives) / total}
    yield from differences(row, majority, "the data made here")
    accuracy, balanced = row["sequence_accuracy"], row["balanced_accuracy"]
    right = round(accuracy * total)
    if abs(right / total - accuracy) > ROUNDING:
        yield f"sequence_accuracy {accuracy:.7g} is no whole number of the {total:,} test sequences"
    elif balanced is not None:
        hits = np.arange(max(0, right - negatives), min(right, positives) + 1)
        recalls = [n / size for n, size in ((hits, positives), (right - hits, negatives)) if size]
        if np.abs(np.mean(recalls, axis=0) - balanced).min() > ROUNDING:
            yield (
                f"sequence_accuracy {accuracy:.7g} and balanced_accuracy {balanced:.7g} can't both "
                f"hold for {positives:,} positive and {negatives:,} negative test sequences"
            )


def _shown(task: Task, test: Sequences) -> dict[str, list[int]]:
    """For each stream, how many test images show each class or fact."""
    if test.classes is None:
        return {}
    return {
        stream.name: [int((classes >> fact & 1).sum()) for fact in range(stream.classes)]
        if stream.output == "sigmoid"
        else np.bincount(classes, minlength=stream.classes).tolist()
        for stream, classes in zip(task.streams, test.classes[test.real].T, strict=True)
    }


def _totals(task: Task, name: str, confusion: list[list[int]]) -> list[int]:
    facts = any(stream.name == name and stream.output == "sigmoid" for stream in task.streams)
    return [sum(row[2:] if facts else row) for row in confusion]
