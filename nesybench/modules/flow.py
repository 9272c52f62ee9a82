"""Probability flowing down a decision diagram over classes, as gates of the engine."""

import math
import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from nesybench.automata.categorical import alphabet_of
from nesybench.automata.diagram import FALSE, TRUE, in_pairs
from nesybench.automata.multiway import Node, side_by_side
from nesybench.automata.weighted import flow
from nesybench.engine import Wire, constant, log, logaddexp, select, total
from nesybench.logic import Spec

# Added before a logarithm. A probability of 0 then has a finite log and its true gradient.
LOG_FLOOR = 1e-300
# A group whose probabilities sum to less says nothing about its class.
_EMPTY = 1e-30


@dataclass(frozen=True)
class Semiring:
    """A way to hold probabilities. `encode` takes a plain one into it."""

    zero: float
    one: float
    add: Callable[[Wire, Wire], Wire]
    multiply: Callable[[Wire, Wire], Wire]
    divide: Callable[[Wire, Wire], Wire]
    encode: Callable[[Wire], Wire]

    def total(self, wires: Iterable[Wire]) -> Wire:
        return in_pairs(self.add, list(wires) or [constant(self.zero)])


LINEAR = Semiring(0, 1, operator.add, operator.mul, operator.truediv, lambda p: p)
LOGARITHMIC = Semiring(
    -math.inf, 0, logaddexp, operator.add, operator.sub, lambda p: log(p + LOG_FLOOR)
)


class Instant:
    """The distributions of a spec's variables at one instant, given one wire per class atom.

    Each group is divided by its sum, so that a path which skips it loses no probability.
    """

    def __init__(self, spec: Spec, inputs: Sequence[Wire], semiring: Semiring = LINEAR) -> None:
        wires = dict(zip(spec.class_atoms, inputs, strict=True))
        self.semiring = semiring
        self._distributions = [
            _distribution([wires[atom] for atom in variable])
            for variable in alphabet_of(spec).variables
        ]
        self._sums: dict[tuple[int, tuple[int, ...]], Wire] = {}

    def flow(
        self, nodes: Sequence[Node], roots: Sequence[int], masses: Sequence[Wire], leaves: int
    ) -> list[Wire]:
        """The mass that reaches each leaf, when each root starts with its entry in `masses`."""
        total, multiply = self.semiring.total, self.semiring.multiply
        if (joint := side_by_side(nodes, roots)) is None:
            return flow(self._weighted(nodes), roots, masses, leaves, total, multiply)
        # The roots tell few cases apart, so each case's probability is found once for them all.
        one = [constant(self.semiring.one)]
        diagram = self._weighted(joint.nodes)
        chances = flow(diagram, [joint.root], one, len(joint.cases), total, multiply)
        rows = [list(zip(ends, chances, strict=True)) for ends in zip(*joint.cases, strict=True)]
        return flow(rows, range(len(rows)), masses, leaves, total, multiply)

    def truths(self, nodes: Sequence[Node], roots: Sequence[int]) -> list[Wire]:
        """The probability of each Boolean function in a diagram."""
        values = {FALSE: constant(self.semiring.zero), TRUE: constant(self.semiring.one)}
        for index, branches in enumerate(self._weighted(nodes)):
            terms = (self.semiring.multiply(weight, values[child]) for child, weight in branches)
            values[index] = self.semiring.total(terms)
        return [values[root] for root in roots]

    def _weighted(self, nodes: Sequence[Node]) -> list[list[tuple[int, Wire]]]:
        """Each node's distinct children, with the probability of going to each."""
        weighted = []
        for variable, children in nodes:
            values = defaultdict(list)
            for value, child in enumerate(children):
                values[child].append(value)
            chances = (self._sum(variable, tuple(chosen)) for chosen in values.values())
            weighted.append(list(zip(values, map(self.semiring.encode, chances), strict=True)))
        return weighted

    def _sum(self, variable: int, values: tuple[int, ...]) -> Wire:
        """The probability of a set of values: a sum, since 1 - p would lose a small one."""
        if len(values) == 1:
            return self._distributions[variable][values[0]]
        if (variable, values) not in self._sums:
            # Cutting at the highest bit that differs leaves all sets one tree of sums to share.
            bit = (values[0] ^ values[-1]).bit_length() - 1
            cut = bisect_left(values, values[-1] >> bit << bit)
            low, high = self._sum(variable, values[:cut]), self._sum(variable, values[cut:])
            self._sums[variable, values] = low + high
        return self._sums[variable, values]


def _distribution(atoms: Sequence[Wire]) -> list[Wire]:
    if len(atoms) == 1:
        return [1 - atoms[0], atoms[0]]
    mass = total(atoms)
    filler = select(mass, _EMPTY, 0, 1)
    scale = 1 / (mass + len(atoms) * filler)
    return [(atom + filler) * scale for atom in atoms]
