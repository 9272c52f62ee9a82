"""Probability flowing down a decision diagram over classes, as gates of the engine."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from nesybench.automata.categorical import alphabet_of
from nesybench.automata.diagram import in_pairs
from nesybench.automata.multiway import Node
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
        self._weights: dict[tuple[int, tuple[bool, ...]], Wire] = {}

    def flow(
        self, nodes: Sequence[Node], roots: Sequence[int], masses: Sequence[Wire], leaves: int
    ) -> list[Wire]:
        """The mass that reaches each leaf, when each root starts with its entry in `masses`."""
        arriving = defaultdict(list)
        for root, mass in zip(roots, masses, strict=True):
            arriving[root].append(mass)
        for index in reversed(range(len(nodes))):
            if index in arriving:
                variable, children = nodes[index]
                mass = self.semiring.total(arriving.pop(index))
                for child in dict.fromkeys(children):
                    weight = self._weight(variable, tuple(other == child for other in children))
                    arriving[child].append(self.semiring.multiply(mass, weight))
        return [self.semiring.total(arriving[~leaf]) for leaf in range(leaves)]

    def _weight(self, variable: int, chosen: tuple[bool, ...]) -> Wire:
        """The probability of a set of values: a sum, since 1 - p would lose a small one."""
        if (variable, chosen) not in self._weights:
            # The zeros fold away, and leave every set the same tree of partial sums to share.
            terms = zip(self._distributions[variable], chosen, strict=True)
            probability = total(p if wanted else 0 for p, wanted in terms)
            self._weights[variable, chosen] = self.semiring.encode(probability)
        return self._weights[variable, chosen]


def _distribution(atoms: Sequence[Wire]) -> list[Wire]:
    if len(atoms) == 1:
        return [1 - atoms[0], atoms[0]]
    mass = total(atoms)
    filler = select(mass, _EMPTY, 0, 1)
    scale = 1 / (mass + len(atoms) * filler)
    return [(atom + filler) * scale for atom in atoms]
