"""Turns a task and a seed into training and test sequences of image indices."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError
from nesybench.tasks.hashing import digest, random_stream
from nesybench.tasks.images import ImageSet, Pool, every_fifth
from nesybench.tasks.naming import check_order
from nesybench.tasks.recorded import read_recording
from nesybench.tasks.recording import Recording
from nesybench.tasks.sequences import Sequences
from nesybench.tasks.sources import load_images
from nesybench.tasks.symbols import label_traces, sample_symbols, why_alike
from nesybench.tasks.task import Stream, Task

type Split = tuple[Sequences, Sequences, dict[str, Pool]]

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TaskData:
    """One seed's data. `pools` is keyed by `Stream.images`, and `seed` is the derived data seed."""

    train: Sequences
    test: Sequences
    pools: dict[str, Pool]
    hash: str
    seed: int


def generate(task: Task, seed: int, data_dir: str | Path | None = None) -> TaskData:
    """The task's data for one seed: the same for every module, and on every machine."""
    data_seed = int(digest("data", int(seed))[:7], 16)
    # One stream each, so that (say) label noise leaves the symbols and images as they were.
    symbols, images, noise = random_stream(data_seed).spawn(3)
    try:
        if task.recorded:
            train, test, pools = _recorded(task, task.recorded, symbols)
        else:
            train, test, pools = _sampled(task, data_dir, symbols, images)
    except InputError as error:
        raise type(error)(f"task {task}: {error}") from error
    if task.label_noise:
        order = noise.random(len(train)).argsort(kind="stable")
        train = replace(train, labels=train.labels ^ (order < round(task.label_noise * len(train))))
    contents = [*train.arrays, *test.arrays, *(pool.source.hash for pool in pools.values())]
    return TaskData(train, test, pools, "d" + digest(*contents), data_seed)


def check_task(task: Task, data_dir: str | Path | None = None, seeds: Iterable[int] = (0,)) -> None:
    """Raises InputError, with the cause, if the task's data can't be made or can teach nothing."""
    for seed in seeds:
        generate(task, seed, data_dir)
    if task.recorded:
        _warn_of_disagreement(task, read_recording(task.folder, task.recorded, task.streams))


def _warn_of_disagreement(task: Task, recording: Recording) -> None:
    """Real labels may be noisy, so this is no error. It is also how a mistaken formula shows."""
    given = recording.sequences
    if given.classes is None:
        return
    wrong = np.flatnonzero(label_traces(task, given.classes, given.lengths) != given.labels)
    if len(wrong):
        _log.warning(
            "task %s: on the recorded classes, the formula contradicts %d of %d labels, such as "
            "that of sequence %r",
            task,
            len(wrong),
            len(given),
            recording.names[wrong[0]],
        )


def _sampled(
    task: Task, data_dir: str | Path | None, symbols: np.random.Generator, rng: np.random.Generator
) -> Split:
    sets = {stream.images: load_images(task, stream.images, data_dir) for stream in task.streams}
    for stream in task.streams:
        _check_fit(stream, sets[stream.images])
    classes, lengths, labels = sample_symbols(task, symbols)
    everything = Sequences(np.zeros_like(classes), classes, lengths, labels)
    cut = len(everything) * 4 // 5
    train, test = everything[:cut][: task.train_sequences], everything[cut:]
    if task.validation:
        cut = len(train) * 4 // 5
        train, test = train[:cut], train[cut:]
    if train.labels.all() or not train.labels.any():
        label = bool(train.labels[0])
        raise InputError(f"every training label is {int(label)}: {why_alike(task, label)}")

    pools = {}
    for name, source in sets.items():
        assert source.classes is not None
        seen, unseen = np.flatnonzero(~source.test), np.flatnonzero(source.test)
        if task.validation:
            held_out = every_fifth(source.classes[seen])
            seen, unseen = seen[~held_out], seen[held_out]
        columns = [index for index, stream in enumerate(task.streams) if stream.images == name]
        symbol_count = max(task.streams[column].symbols for column in columns)
        tested = unseen if task.test_images == "disjoint" else seen
        for sequences, indices, role in ((train, seen, "training"), (test, tested, "test")):
            counts = np.bincount(source.classes[indices].clip(max=symbol_count), None, symbol_count)
            if not counts[:symbol_count].all():
                kind = "the facts with bit mask" if source.facts else "class"
                raise InputError(f"{name!r} has no {role} image of {kind} {counts.argmin()}")
            ordered = indices[np.argsort(source.classes[indices], kind="stable")]
            _choose_images(sequences, columns, ordered, counts, rng)
        pools[name] = Pool(source, task.image_size, unseen[source.classes[unseen] < symbol_count])
    return train, test, pools


def _choose_images(
    sequences: Sequences,
    columns: list[int],
    ordered: NDArray[np.int64],
    counts: NDArray[np.int64],
    rng: np.random.Generator,
) -> None:
    """Draws an image of each class shown, with replacement. `ordered` lists them by class."""
    assert sequences.classes is not None
    starts, real = counts.cumsum() - counts, sequences.real
    for column in columns:
        shown = sequences.classes[..., column][real]
        offsets = (rng.random(len(shown)) * counts[shown]).astype(np.int64)
        sequences.images[..., column][real] = ordered[starts[shown] + offsets]


def _check_fit(stream: Stream, source: ImageSet) -> None:
    where = f"stream {stream.name!r}: the image set {stream.images!r}"
    if source.classes is None:
        raise InputError(f"{where} has no classes, so sequences can't be sampled from it")
    output, kind = ("sigmoid", "facts") if source.facts else ("softmax", "classes")
    if stream.output != output:
        raise InputError(f'{where} is labelled with {kind}, so it needs output = "{output}"')
    available = source.facts or int(source.classes.max()) + 1
    if stream.classes > available:
        raise InputError(f"{where} has {available} {kind}, and the task asks for {stream.classes}")
    check_order(stream, source.names)


def _recorded(task: Task, path: str, rng: np.random.Generator) -> Split:
    recording = read_recording(task.folder, path, task.streams)
    disjoint = task.test_images == "disjoint"
    train, test = recording.split(recording.sequences, disjoint, rng, recording.test)
    if task.train_sequences:
        if task.train_sequences > len(train):
            raise InputError(f"train_sequences is more than the {len(train)} that {path} has")
        train = train[rng.random(len(train)).argsort(kind="stable")[: task.train_sequences]]
    if task.validation:
        train, test = recording.split(train, disjoint, rng)
    if train.labels.all() or not train.labels.any():
        raise InputError(f"every training label of {path} is {int(train.labels[0])}")
    pools = {name: recording.pool(name, task.image_size, train, test) for name in recording.files}
    return train, test, pools
