"""Automata that read classes: each group is one variable, and predicates are resolved."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from nesybench.automata.budget import remembered
from nesybench.automata.compiler import compile_automaton
from nesybench.automata.diagram import FALSE, TRUE
from nesybench.automata.multiway import MultiwayDiagram, Node, relabel
from nesybench.errors import unknown
from nesybench.logic import Atom, Formula, Spec, atoms_of
from nesybench.logic.parser import substitute

type Variable = tuple[str, ...]


@dataclass(frozen=True)
class ClassAutomaton:
    """The minimal complete DFA over the values of `variables`. State 0 is the initial one.

    To leave a state, start at its entry in `roots` and follow `nodes`, each of them
    `(variable index, one reference per value)`. A reference of 0 or more is a node, and a negative
    one is the next state, `~reference`. Variables are tested in order, one that a path skips may
    take any value, and a node's children come before it.
    """

    variables: tuple[Variable, ...]
    accepting: tuple[bool, ...]
    nodes: tuple[Node, ...] = field(repr=False)
    roots: tuple[int, ...] = field(repr=False)

    def step(self, state: int, values: Sequence[int]) -> int:
        """The state after an instant at which the variables take `values`."""
        reference = self.roots[state]
        while reference >= 0:
            variable, children = self.nodes[reference]
            reference = children[values[variable]]
        return ~reference


@dataclass(frozen=True)
class Alphabet:
    """A spec's variables, and which of them decide each atom.

    The groups come first, each with one value per class. Then comes each atom outside a group, as
    a variable of its own, with the values 0 for false and 1 for true.
    """

    spec: Spec
    variables: tuple[Variable, ...]
    reads: dict[str, tuple[int, ...]]

    def diagram_of(self, atom: str, diagram: MultiwayDiagram) -> int:
        """Adds to `diagram` the function of the variables that says whether `atom` holds."""
        reads = self.reads[atom]
        if predicate := self.spec.predicates.get(atom):
            return diagram.table(sorted(reads), predicate.table.transpose(np.argsort(reads)))
        (variable,) = reads
        if variable >= len(self.spec.groups):
            return diagram.node(variable, [FALSE, TRUE])
        return diagram.node(
            variable, [TRUE if a == atom else FALSE for a in self.variables[variable]]
        )


@lru_cache(maxsize=64)
def alphabet_of(spec: Spec) -> Alphabet:
    grouped = {atom for group in spec.groups for atom in group}
    variables = (*spec.groups, *((atom,) for atom in spec.class_atoms if atom not in grouped))
    reads: dict[str, tuple[int, ...]] = {
        atom: (index,) for index, variable in enumerate(variables) for atom in variable
    }
    for name, predicate in spec.predicates.items():
        reads[name] = tuple(map(spec.group_names.index, predicate.streams))
    return Alphabet(spec, variables, reads)


def class_automaton(spec: Spec, formula: Formula | None = None) -> ClassAutomaton:
    """The automaton of `formula`, by default the spec's own, over the spec's variables.

    It is built once per process. Raises `Unsupported` past the budget.
    """
    return _class_automaton(spec, spec.formula if formula is None else formula)


@remembered
def _class_automaton(spec: Spec, formula: Formula) -> ClassAutomaton:
    alphabet = alphabet_of(spec)
    for atom in atoms_of(formula):
        if atom not in alphabet.reads:
            raise unknown("atom", atom, spec.atoms)
    # In the variables' order, most nodes below translate in one step.
    atoms = sorted(atoms_of(formula), key=lambda atom: max(alphabet.reads[atom]))
    # Under neutral names, a thousand constraints of one shape are compiled once.
    neutral = {atom: Atom(f"a{index}") for index, atom in enumerate(atoms)}
    automaton = compile_automaton(substitute(formula, neutral), [a.name for a in neutral.values()])

    diagram = MultiwayDiagram()
    conditions = [alphabet.diagram_of(atom, diagram) for atom in atoms]
    moved = {~state: ~state for state in automaton.states}
    for index, (tested, low, high) in enumerate(automaton.nodes):
        moved[index] = diagram.choose(conditions[tested], moved[high], moved[low])
    roots = [moved[root] for root in automaton.roots]

    # Letters such as `x0 & x1` are gone, so some states are out of reach and others act alike.
    states = _reachable(diagram.nodes, roots)
    nodes, roots = relabel(
        diagram.nodes, [roots[state] for state in states], {s: n for n, s in enumerate(states)}
    )
    return _minimal(alphabet.variables, [automaton.accepting[s] for s in states], nodes, roots)


def _reachable(nodes: Sequence[Node], roots: Sequence[int]) -> list[int]:
    queue, seen = [~0], {~0}
    for reference in queue:
        for child in nodes[reference][1] if reference >= 0 else [roots[~reference]]:
            if child not in seen:
                seen.add(child)
                queue.append(child)
    return [~reference for reference in queue if reference < 0]


def _minimal(
    variables: tuple[Variable, ...], accepting: list[bool], nodes: list[Node], roots: list[int]
) -> ClassAutomaton:
    """Moore's refinement: with blocks for leaves, states act alike when their roots coincide."""
    blocks = [0] * len(roots)
    while True:
        merged, moved = relabel(nodes, roots, dict(enumerate(blocks)))
        numbers: dict[tuple[bool, int, int], int] = {}
        signatures = zip(accepting, blocks, moved, strict=True)
        finer = [numbers.setdefault(signature, len(numbers)) for signature in signatures]
        if finer == blocks:
            break
        blocks = finer
    members = {block: state for state, block in enumerate(blocks)}.values()
    return ClassAutomaton(
        variables,
        tuple(accepting[state] for state in members),
        tuple(merged),
        tuple(moved[state] for state in members),
    )
