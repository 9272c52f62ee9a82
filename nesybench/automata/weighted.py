"""One instant of an automaton whose states carry weights. These are floats, tensors or wires."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

from nesybench.automata.diagram import in_pairs
from nesybench.automata.forms import Edge
from nesybench.logic import And, Atom, Constant, Formula, Not, Or


def advance(edges: Iterable[tuple[int, int, Any]], state: Sequence[Any]) -> list[Any]:
    """The state vector times the matrix whose entries are `(source, target, weight)`."""
    arriving: defaultdict[int, list[Any]] = defaultdict(list)
    for source, target, weight in edges:
        arriving[target].append(state[source] * weight)
    return [in_pairs(operator.add, arriving[target] or [0.0]) for target in range(len(state))]


def fuzzy_weights(
    edges: Iterable[Edge], atoms: Mapping[str, Any], disjoin: Callable[[Any, Any], Any]
) -> list[tuple[int, int, Any]]:
    """Each edge with its guard evaluated as written: `!a` is 1 - a, `&` the product."""

    @cache
    def value(guard: Formula) -> Any:
        match guard:
            case Atom(name):
                return atoms[name]
            case Constant(truth):
                return float(truth)
            case Not(operand):
                return 1 - value(operand)
            case And(operands):
                return reduce(operator.mul, map(value, operands))
            case Or(operands):
                return reduce(disjoin, map(value, operands))
        raise TypeError(f"a guard has only atoms, !, & and |, unlike {guard}")

    return [(edge.source, edge.target, value(edge.guard)) for edge in edges]
