"""Draws traces exactly from the class frequencies, conditioned on their label.

A backward pass finds, for each state and number of instants left, the probability of ending with
the wanted label. A forward pass then walks the automaton's decision diagram, and picks each class
in proportion to its frequency times that probability afterwards. Nothing is rejected, so a label
of probability 1e-300 costs the same as one of 1/2.

A probability is kept as a mantissa and a power of two. Logarithms would do against underflow, but
`exp` and `log` round differently from one processor to the next, and so could the draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError

if TYPE_CHECKING:
    from nesybench.automata.categorical import ClassAutomaton

MAX_TABLE_ENTRIES = 1 << 28
_NO_POWER = -(1 << 60)  # below that of any positive probability
_VANISHED = -1100  # a shift that takes any mantissa to 0

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]


@dataclass(frozen=True)
class _Level:
    """The nodes that test one variable. A *place* numbers the states, then all the nodes."""

    weights: Floats  # (values,)
    places: Ints  # (nodes,)
    children: Ints  # (nodes, values): the place that each value leads to
    rows: Ints  # per place: its row here, or the spare last row if it skips this variable


class LabelSampler:
    """Traces with one label. `weights` holds each automaton variable's frequencies."""

    def __init__(
        self,
        automaton: ClassAutomaton,
        weights: Sequence[Sequence[float]],
        label: bool,
        longest: int,
    ) -> None:
        states = len(automaton.accepting)
        if states * longest > MAX_TABLE_ENTRIES:
            raise InputError(
                f"{states:,} states times {longest:,} instants is past the sampler's limit of "
                f"{MAX_TABLE_ENTRIES:,}"
            )
        self._places = states + len(automaton.nodes)
        self._roots = _as_places(automaton.roots, states)
        self._levels = [
            _level(automaton, variable, frequencies) for variable, frequencies in enumerate(weights)
        ]
        # A power for each state: beside a sink, one shared scale factor would underflow.
        self._mantissas = np.empty((longest + 1, states))
        self._powers = np.empty((longest + 1, states), np.int64)
        self._mantissas[0] = np.array(automaton.accepting) == label
        self._powers[0] = np.where(self._mantissas[0], 0, _NO_POWER)
        for left in range(longest):
            mantissas, powers, _ = self._weigh(left)
            self._mantissas[left + 1] = mantissas[self._roots]
            self._powers[left + 1] = powers[self._roots]

    @property
    def log_probabilities(self) -> Floats:
        """The log-probability of the label at each length, from 0 up."""
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self._mantissas[:, 0]) + np.log(2) * self._powers[:, 0]
        return logs

    def sample(self, lengths: Ints, rng: np.random.Generator) -> NDArray[np.int32]:
        """Values (N, longest, variables), 0 in padding. Each length must allow the label."""
        values = np.zeros((len(lengths), len(self._powers) - 1, len(self._levels)), np.int32)
        # Traces advance in step by instants *left*, so that they share each row of the table.
        order = np.argsort(-lengths, kind="stable")
        lengths = lengths[order]
        state = np.zeros(len(lengths), np.int64)
        for left in reversed(range(lengths.max(initial=0))):
            running = np.count_nonzero(lengths > left)
            place = self._roots[state[:running]]
            drawn = np.empty((len(self._levels), running), np.int32)
            for level, sums, choice in zip(self._levels, self._weigh(left)[2], drawn, strict=True):
                rows = level.rows[place]
                bounds = np.vstack([sums, level.weights.cumsum()]).T.take(rows, axis=1)
                choice[:] = (bounds[:-1] <= rng.random(running) * bounds[-1]).sum(axis=0)
                tested = rows < len(level.places)
                place[tested] = level.children[rows[tested], choice[tested]]
            values[order[:running], lengths[:running] - 1 - left] = drawn.T
            state[:running] = place
        return values

    def _weigh(self, left: int) -> tuple[Floats, Ints, list[Floats]]:
        """Every place's probability with `left` instants after this one, and for each level the
        running sums of its nodes' (unnormalised) chances for each value."""
        mantissas, powers = np.empty(self._places), np.empty(self._places, np.int64)
        states = self._powers.shape[1]
        mantissas[:states], powers[:states] = self._mantissas[left], self._powers[left]
        sums = []
        for level in reversed(self._levels):
            below = powers[level.children]
            peak = below.max(axis=1, keepdims=True)
            shifts = np.maximum(below - peak, _VANISHED).astype(np.int32)
            sums.append((np.ldexp(mantissas[level.children], shifts) * level.weights).cumsum(1))
            mantissas[level.places], carried = np.frexp(sums[-1][:, -1])
            powers[level.places] = peak[:, 0] + carried
        return mantissas, powers, sums[::-1]


def _as_places(references: Sequence[int] | Sequence[Sequence[int]], states: int) -> Ints:
    array = np.array(references, np.int64)
    return np.where(array < 0, ~array, array + states)


def _level(automaton: ClassAutomaton, variable: int, weights: Sequence[float]) -> _Level:
    states = len(automaton.accepting)
    nodes = [index for index, (tested, _) in enumerate(automaton.nodes) if tested == variable]
    places = _as_places(nodes, states)
    children = _as_places([automaton.nodes[index][1] for index in nodes], states)
    rows = np.full(states + len(automaton.nodes), len(nodes))
    rows[places] = np.arange(len(nodes))
    return _Level(np.array(weights), places, children.reshape(-1, len(weights)), rows)
