"""Splitting a formula into parts that share no variable, and so need no product automaton."""

from collections.abc import Iterator
from dataclasses import dataclass

from nesybench.automata.categorical import Alphabet, ClassAutomaton, alphabet_of, class_automaton
from nesybench.logic import (
    Always,
    And,
    Eventually,
    Formula,
    Implies,
    Next,
    Not,
    Or,
    Spec,
    WeakNext,
    atoms_of,
)

type Factor = ClassAutomaton | Independent
type Connective = type[And] | type[Or]


@dataclass(frozen=True)
class Independent:
    """A conjunction, or else a disjunction, of parts of which no two read the same variable."""

    conjunction: bool
    parts: tuple[Factor, ...]


def factorise(spec: Spec) -> Factor:
    """The spec's formula as a tree of independent parts, with an automaton at each leaf."""
    return _factorise(spec.formula, alphabet_of(spec))


def automata_of(factor: Factor) -> Iterator[ClassAutomaton]:
    """The leaves, from left to right."""
    if isinstance(factor, ClassAutomaton):
        yield factor
    else:
        for part in factor.parts:
            yield from automata_of(part)


def _factorise(formula: Formula, alphabet: Alphabet) -> Factor:
    for connective in (And, Or):
        clusters = _clusters(_operands(formula, connective), alphabet)
        if len(clusters) > 1:
            parts = (connective(tuple(c)) if len(c) > 1 else c[0] for c in clusters)
            return Independent(connective is And, tuple(_factorise(p, alphabet) for p in parts))
    return class_automaton(alphabet.spec, formula)


def _operands(formula: Formula, connective: Connective) -> list[Formula]:
    """As many formulas as can be found that `connective` joins into an equal of `formula`."""
    match formula:
        case And() | Or() if isinstance(formula, connective):
            return [part for child in formula.children for part in _operands(child, connective)]
        case Implies(left, right) if connective is Or:
            return _operands(Not(left), Or) + _operands(right, Or)
        case Not(operand):
            parts = _operands(operand, Or if connective is And else And)
            return [part.operand if isinstance(part, Not) else Not(part) for part in parts]
        case Always(operand) if connective is And:
            return [Always(part) for part in _operands(operand, And)]
        case Eventually(operand) if connective is Or:
            return [Eventually(part) for part in _operands(operand, Or)]
        case Next(operand) | WeakNext(operand):
            return [type(formula)(part) for part in _operands(operand, connective)]
    return [formula]


def _clusters(formulas: list[Formula], alphabet: Alphabet) -> list[list[Formula]]:
    """The formulas, gathered wherever a chain of shared variables links them."""
    if len(formulas) == 1:
        return [formulas]
    from networkx.utils import UnionFind

    linked: UnionFind[int] = UnionFind()
    for index, formula in enumerate(formulas):
        linked.union(~index, *(v for atom in atoms_of(formula) for v in alphabet.reads[atom]))
    clusters: dict[int, list[Formula]] = {}
    for index, formula in enumerate(formulas):
        clusters.setdefault(linked[~index], []).append(formula)
    return list(clusters.values())
