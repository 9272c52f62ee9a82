"""Samples a task's symbol traces and labels them. No image is involved yet.

Every draw comes from `Generator.random`, which only rescales the generator's bits. NumPy is free to
change its cleverer methods, and data hashes must outlive library upgrades.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError, Unsupported
from nesybench.tasks.balanced import LabelSampler
from nesybench.tasks.task import Stream, Task

type Classes = NDArray[np.int32]
type Lengths = NDArray[np.int64]

_CHUNK_ENTRIES = 1 << 24  # truth values held at a time while labelling


def sample_symbols(
    task: Task, rng: np.random.Generator
) -> tuple[Classes, Lengths, NDArray[np.bool_]]:
    """Classes (N, T, streams) with 0 in padding, lengths (N,) and labels (N,)."""
    shortest, longest = task.length
    if task.labels == "balanced" and task.spec.relations is None:
        classes, lengths = _balanced(task, rng)
    else:
        lengths = _pick(np.arange(shortest, longest + 1), task.sequences, rng)
        classes = np.zeros((task.sequences, longest, len(task.streams)), np.int32)
        if task.spec.relations is None:
            real = np.arange(longest) < lengths[:, None]
            values = [
                np.searchsorted(np.cumsum(weights)[:-1], rng.random(lengths.sum()), side="right")
                for weights in variable_weights(task)
            ]
            classes[real] = to_streams(task.streams, values)
        else:
            from nesybench.tasks.events import sample_events

            events = sample_events(task, lengths, rng)
            classes[:, : events.shape[1]] = events
    return classes, lengths, label_traces(task, classes, lengths)


def label_traces(task: Task, classes: Classes, lengths: Lengths) -> NDArray[np.bool_]:
    """Whether each trace of classes (N, T, streams) satisfies the task's formula."""
    step = max(1, _CHUNK_ENTRIES // (classes.shape[1] * len(task.spec.class_atoms)))
    chunks = [slice(start, start + step) for start in range(0, len(classes), step)]
    return np.concatenate(
        [task.spec.satisfied(atom_traces(task.streams, classes[c]), lengths[c]) for c in chunks]
    )


def atom_traces(streams: Sequence[Stream], classes: Classes) -> NDArray[np.bool_]:
    """Turns classes (N, T, streams) into truth values (N, T, class atoms)."""
    columns = []
    for stream, shown in zip(streams, np.moveaxis(classes, -1, 0).copy(), strict=True):
        columns += [
            shown >> k & 1 == 1 if stream.output == "sigmoid" else shown == k
            for k in range(stream.classes)
        ]
    return np.moveaxis(np.stack(columns), 0, -1)


def why_alike(task: Task, label: bool) -> str:
    """Explains why every sampled label is `label`, and what to do about it."""
    if task.spec.relations is None:
        try:
            _possible_lengths(task, label_sampler(task, not label), not label)
        except InputError as error:
            return str(error)
        except Unsupported:
            pass
    return 'the other label is too rare; set labels = "balanced", or raise sequences'


def _balanced(task: Task, rng: np.random.Generator) -> tuple[Classes, Lengths]:
    """Labels alternate, so that the training and test splits are each balanced."""
    classes = np.empty((task.sequences, task.length[1], len(task.streams)), np.int32)
    lengths = np.empty(task.sequences, np.int64)
    for label, half in ((True, slice(0, None, 2)), (False, slice(1, None, 2))):
        try:
            sampler = label_sampler(task, label)
        except Unsupported as error:
            raise InputError(
                f"balanced labels need the formula's automaton, which is too large ({error}); "
                'use labels = "natural"'
            ) from error
        lengths[half] = _pick(_possible_lengths(task, sampler, label), len(lengths[half]), rng)
        values = sampler.sample(lengths[half], rng)
        classes[half] = to_streams(task.streams, list(np.moveaxis(values, -1, 0)))
    return classes, lengths


def label_sampler(task: Task, label: bool) -> LabelSampler:
    from nesybench.automata.categorical import class_automaton

    return LabelSampler(class_automaton(task.spec), variable_weights(task), label, task.length[1])


def _possible_lengths(task: Task, sampler: LabelSampler, label: bool) -> Lengths:
    shortest, longest = task.length
    possible = shortest + np.flatnonzero(sampler.log_probabilities[shortest:] > -np.inf)
    if not len(possible):
        span = f"length {shortest}" if shortest == longest else f"lengths {shortest} to {longest}"
        raise InputError(f"the formula is {'never' if label else 'always'} true at {span}")
    return possible


def _pick(options: Lengths, count: int, rng: np.random.Generator) -> Lengths:
    return options[(rng.random(count) * len(options)).astype(np.int64)]


def variable_weights(task: Task) -> list[tuple[float, ...]]:
    """Frequencies in the automaton's order of variables: softmax streams, then single facts."""
    groups = [stream.weights for stream in task.streams if stream.output == "softmax"]
    facts = [p for stream in task.streams if stream.output == "sigmoid" for p in stream.weights]
    return groups + [(1 - p, p) for p in facts]


def to_streams(streams: Sequence[Stream], values: Sequence[NDArray[np.integer]]) -> Classes:
    """Stacks one array per variable as one per stream, with facts packed into bit masks."""
    groups = iter(values)
    facts = iter(values[sum(stream.output == "softmax" for stream in streams) :])
    columns = [
        next(groups)
        if stream.output == "softmax"
        else sum(next(facts) << k for k in range(stream.classes))
        for stream in streams
    ]
    return np.stack(columns, axis=-1, dtype=np.int32)
