"""One instant of an automaton whose states carry weights. These are floats, tensors or wires."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

from nesybench.automata.budget import deep_recursion
from nesybench.automata.diagram import in_pairs
from nesybench.automata.forms import Edge
from nesybench.logic import And, Atom, Constant, Formula, Not, Or, Spec, atoms_of

type Binary = Callable[[Any, Any], Any]

# Folding a node with more branches into its parent costs more gates than it saves.
_FOLDED_BRANCHES = 2


def _sum(terms: Sequence[Any]) -> Any:
    return in_pairs(operator.add, terms or [0.0])


def advance(edges: Iterable[tuple[int, int, Any]], state: Sequence[Any]) -> list[Any]:
    """The state vector times the matrix whose entries are `(source, target, weight)`."""
    arriving: defaultdict[int, list[Any]] = defaultdict(list)
    for source, target, weight in edges:
        arriving[target].append(state[source] * weight)
    return [_sum(arriving[target]) for target in range(len(state))]


def flow(
    nodes: Sequence[Sequence[tuple[int, Any]]],
    roots: Sequence[int],
    masses: Sequence[Any],
    leaves: int,
    total: Callable[[list[Any]], Any] = _sum,
    multiply: Binary = operator.mul,
) -> list[Any]:
    """The mass that reaches each leaf of a diagram, when each root starts with its own.

    A node lists its branches as `(reference, weight)`, and comes after its children. This is
    `advance` without the matrix, whose entries would be the weights of the paths.
    """
    parents = Counter([*set(roots), *(child for node in nodes for child, _ in node)])
    branches: list[dict[int, Any]] = []
    for node in nodes:
        paths = defaultdict(list)
        for child, weight in node:
            # The folded weights don't depend on any mass, so nodes of one shape share them.
            if child >= 0 and parents[child] == 1 and len(branches[child]) <= _FOLDED_BRANCHES:
                for end, onward in branches[child].items():
                    paths[end].append(multiply(weight, onward))
            else:
                paths[child].append(weight)
        branches.append({end: total(weights) for end, weights in paths.items()})

    arriving = defaultdict(list)
    for root, mass in zip(roots, masses, strict=True):
        arriving[root].append(mass)
    for index in reversed(range(len(nodes))):
        if index in arriving:
            mass = total(arriving.pop(index))
            for child, weight in branches[index].items():
                arriving[child].append(multiply(mass, weight))
    return [total(arriving[~leaf]) for leaf in range(leaves)]


def fuzzy_weights(
    edges: Iterable[Edge], atoms: Mapping[str, Any], disjoin: Binary
) -> list[tuple[int, int, Any]]:
    """Each edge with its guard evaluated as written: `!a` is 1 - a, `&` the product."""
    value = _evaluator(atoms, disjoin)
    return [(edge.source, edge.target, value(edge.guard)) for edge in edges]


def fuzzy_advance(
    edges: Iterable[Edge], spec: Spec, inputs: Sequence[Any], disjoin: Binary, state: Sequence[Any]
) -> list[Any]:
    """`advance(fuzzy_weights(...), state)`, with the factors that guards share multiplied once.

    `inputs` has one value for each of the spec's atoms.
    """
    value = _evaluator(dict(zip(spec.atoms, inputs, strict=True)), disjoin)
    # The order of first use keeps a constraint's factors together, so that the most is shared.
    rank = {name: index for index, name in enumerate(atoms_of(spec.formula))}

    @cache
    def place(factor: Formula) -> int:
        if isinstance(factor, Atom):
            return rank[factor.name]
        return min(map(place, factor.children), default=0)

    # Each state's guards go into a trie of their factors, in which None marks a guard's end.
    tries: list[dict[Any, Any]] = [{} for _ in state]
    for edge in edges:
        trie = tries[edge.source]
        factors = edge.guard.children if isinstance(edge.guard, And) else [edge.guard]
        for factor in sorted(factors, key=place):
            trie = trie.setdefault(factor, {})
        trie.setdefault(None, []).append(~edge.target)

    nodes: dict[frozenset[tuple[int, Formula]], int] = {}
    weighted: list[list[tuple[int, Any]]] = []

    def share(trie: dict[Any, Any]) -> int:
        """The trie as a diagram, in which equal parts are one node."""
        ends = trie.pop(None, [])
        if len(ends) == 1 and not trie:
            return int(ends[0])
        branches = [(share(rest), factor) for factor, rest in trie.items()]
        branches += [(end, Constant(True)) for end in ends]
        if nodes.setdefault(frozenset(branches), len(nodes)) == len(weighted):
            weighted.append([(child, value(factor)) for child, factor in branches])
        return nodes[frozenset(branches)]

    with deep_recursion():
        roots = [share(trie) for trie in tries]
    return flow(weighted, roots, state, len(state))


def _evaluator(atoms: Mapping[str, Any], disjoin: Binary) -> Callable[[Formula], Any]:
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

    return value
