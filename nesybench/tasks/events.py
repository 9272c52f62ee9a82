"""Samples traces in which each event of a task's relations has exactly one run.

Every placement of the runs is equally likely, given the label if labels are balanced. Elsewhere a
stream shows the classes that aren't events, at their relative frequencies.
"""

from dataclasses import replace

import numpy as np

from nesybench.automata.categorical import class_automaton
from nesybench.errors import InputError, Unsupported
from nesybench.logic import Formula
from nesybench.tasks.balanced import LabelSampler
from nesybench.tasks.symbols import Classes, Lengths, to_streams, variable_weights
from nesybench.tasks.task import Stream, Task


def sample_events(task: Task, lengths: Lengths, rng: np.random.Generator) -> Classes:
    """Classes (N, T, streams) with 0 in padding. Balanced labels alternate, from True."""
    relations = task.spec.relations
    assert relations is not None
    if defined := [event for event in relations.events if event in task.spec.predicates]:
        raise InputError(f"an event must be a class of a stream, and {defined[0]!r} is a predicate")
    # Built first for either kind of labels, since it names the plainer cause of a refusal.
    placed = _sampler(task, relations.occurrence(), "the events can't each have one run")
    if task.labels == "natural":
        return _draw(task, placed, lengths, rng)
    classes = np.empty((len(lengths), task.length[1], len(task.streams)), np.int32)
    for holds, half in ((True, slice(0, None, 2)), (False, slice(1, None, 2))):
        refusal = f"the relations {'never' if holds else 'always'} hold"
        sampler = _sampler(task, relations.formula(holds), refusal)
        classes[half] = _draw(task, sampler, lengths[half], rng)
    return classes


def _sampler(task: Task, formula: Formula, refusal: str) -> LabelSampler:
    """Samples the traces that satisfy `formula`, of which every length of the task needs one."""
    assert task.spec.relations is not None
    try:
        automaton = class_automaton(task.spec, formula)
    except Unsupported as error:
        raise InputError(f"there are too many events to sample: {error}") from error
    streams = tuple(_evened(stream, task.spec.relations.events) for stream in task.streams)
    shortest, longest = task.length
    weights = variable_weights(replace(task, streams=streams))
    sampler = LabelSampler(automaton, weights, True, longest)
    impossible = shortest + np.flatnonzero(sampler.log_probabilities[shortest:] == -np.inf)
    if len(impossible) > longest - shortest:
        raise InputError(f"{refusal} at any of the task's lengths")
    if len(impossible):
        raise InputError(f"{refusal} at length {impossible[-1]}; leave it out of `length`")
    return sampler


def _evened(stream: Stream, events: tuple[str, ...]) -> Stream:
    """Give each event the weight of the whole background, so that no run length is favoured."""
    pairs = list(zip(stream.atoms, stream.weights, strict=True))
    if stream.output == "sigmoid":
        return replace(stream, weights=tuple(0.5 if atom in events else p for atom, p in pairs))
    background = sum(p for atom, p in pairs if atom not in events) or 1.0
    return replace(stream, weights=tuple(background if atom in events else p for atom, p in pairs))


def _draw(task: Task, sampler: LabelSampler, lengths: Lengths, rng: np.random.Generator) -> Classes:
    return to_streams(task.streams, list(np.moveaxis(sampler.sample(lengths, rng), -1, 0)))
