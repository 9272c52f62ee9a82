"""The temporal operators, each written once, for any notion of truth.

A formula is evaluated from a trace's last instant to its first. Each temporal operator carries one
value from the later instant, and starts from its end value.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Protocol

from nesybench.logic.formula import (
    Always,
    And,
    Atom,
    Constant,
    Eventually,
    Formula,
    Iff,
    Implies,
    Last,
    Next,
    Not,
    Or,
    Release,
    StrongRelease,
    Until,
    WeakNext,
    WeakUntil,
    subformulas,
)

_STRONG = (Next, Eventually, Until, StrongRelease, Last)
_WEAK = (WeakNext, Always, WeakUntil, Release)


class Algebra[V](Protocol):
    """The connectives over some kind of truth value."""

    def constant(self, value: bool, /) -> V: ...
    def negate(self, a: V, /) -> V: ...
    def conjoin(self, a: V, b: V, /) -> V: ...
    def disjoin(self, a: V, b: V, /) -> V: ...
    def imply(self, a: V, b: V, /) -> V: ...


class Recurrence:
    """A formula as one step backwards in time. `ends` holds each carry's value past the end."""

    def __init__(self, formula: Formula) -> None:
        nodes = list(subformulas(formula))
        position = {node: index for index, node in enumerate(nodes)}
        self._nodes = [(node, [position[child] for child in node.children]) for node in nodes]
        self.ends = tuple(
            isinstance(node, _WEAK) for node in nodes if isinstance(node, _STRONG + _WEAK)
        )

    def step[V](
        self, algebra: Algebra[V], atoms: Mapping[str, V], carries: Sequence[V]
    ) -> tuple[V, list[V]]:
        """The formula's value at an instant, and the carries for the instant before it."""
        values: list[V] = []
        carried: list[V] = []
        for node, children in self._nodes:
            operands = [values[child] for child in children]
            if isinstance(node, _STRONG + _WEAK):
                value, carry = _temporal(node, algebra, operands, carries[len(carried)])
                carried.append(carry)
            elif isinstance(node, Atom):
                value = atoms[node.name]
            else:
                value = _connective(node, algebra, operands)
            values.append(value)
        return values[-1], carried


def _connective[V](node: Formula, algebra: Algebra[V], operands: list[V]) -> V:
    match node, operands:
        case Constant(value), _:
            return algebra.constant(value)
        case Not(), [a]:
            return algebra.negate(a)
        case And(), _:
            return reduce(algebra.conjoin, operands)
        case Or(), _:
            return reduce(algebra.disjoin, operands)
        case Implies(), [a, b]:
            return algebra.imply(a, b)
        case Iff(), [a, b]:
            return algebra.conjoin(algebra.imply(a, b), algebra.imply(b, a))
    raise TypeError(f"not a formula: {type(node).__name__}")


def _temporal[V](node: Formula, algebra: Algebra[V], operands: list[V], later: V) -> tuple[V, V]:
    """An operator's value now, and what it carries to the instant before."""
    match node, operands:
        case Last(), _:
            return algebra.negate(later), algebra.constant(True)
        case Next() | WeakNext(), [a]:
            return later, a
        case Eventually(), [a]:
            value = algebra.disjoin(a, later)
        case Always(), [a]:
            value = algebra.conjoin(a, later)
        case Until() | WeakUntil(), [a, b]:
            value = algebra.disjoin(b, algebra.conjoin(a, later))
        case Release() | StrongRelease(), [a, b]:
            value = algebra.conjoin(b, algebra.disjoin(a, later))
    return value, value
