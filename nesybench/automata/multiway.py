"""Reduced decision diagrams whose variables take one of several values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nesybench.automata.budget import Budget, deep_recursion
from nesybench.automata.diagram import FALSE, TRUE
from nesybench.errors import Unsupported

MAX_BRANCHES = 2_000_000

# (variable, one child per value). A reference >= 0 is a node, and one < 0 the leaf ~reference.
type Node = tuple[int, tuple[int, ...]]


class MultiwayDiagram:
    """A store of shared nodes. Variables rise along every path, and children precede parents."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._references: dict[Node, int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        reason = f"the diagram over classes is past the budget of {MAX_BRANCHES:,} branches"
        self._budget = Budget(MAX_BRANCHES, reason)

    def node(self, variable: int, children: Iterable[int]) -> int:
        """The reference that follows ``children[v]`` when ``variable`` has the value v."""
        branches = tuple(children)
        self._budget.spend(len(branches))
        if branches.count(branches[0]) == len(branches):
            return branches[0]
        reference = self._references.setdefault((variable, branches), len(self.nodes))
        if reference == len(self.nodes):
            self.nodes.append((variable, branches))
        return reference

    def table(self, variables: Sequence[int], table: NDArray[np.bool_]) -> int:
        """The diagram of a truth table, whose axes are ``variables`` in rising order."""
        references = np.where(table, TRUE, FALSE)
        for variable, size in zip(reversed(variables), reversed(table.shape), strict=True):
            rows, inverse = np.unique(references.reshape(-1, size), axis=0, return_inverse=True)
            references = np.array([self.node(variable, row) for row in rows.tolist()])[inverse]
        return int(references.item())

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        """The diagram that is ``then`` where ``condition`` holds, and ``otherwise`` elsewhere."""
        if condition == TRUE or then == otherwise:
            return then
        if condition == FALSE:
            return otherwise
        key = (condition, then, otherwise)
        if key not in self._choices:
            variable, branches = _split(self.nodes, key)
            self._choices[key] = self.node(variable, [self.choose(*branch) for branch in branches])
        return self._choices[key]


def _split(nodes: Sequence[Node], references: Sequence[int]) -> tuple[int, list[tuple[int, ...]]]:
    """The first variable that any of the references tests, and where they go for each value."""
    variable, children = min(nodes[r] for r in references if r >= 0)
    branches = (
        nodes[r][1] if r >= 0 and nodes[r][0] == variable else [r] * len(children)
        for r in references
    )
    return variable, list(zip(*branches, strict=True))


@dataclass(frozen=True)
class Joint:
    """One diagram that stands for several. At its leaf k, they are at the leaves `cases[k]`."""

    nodes: list[Node]
    root: int
    cases: list[tuple[int, ...]]


def side_by_side(nodes: Sequence[Node], roots: Sequence[int]) -> Joint | None:
    """The diagram that follows all roots at once, if it and its cases are fewer branches."""
    budget = Budget(sum(len(set(children)) for _, children in nodes))
    diagram = MultiwayDiagram()
    cases: list[tuple[int, ...]] = []
    known: dict[tuple[int, ...], int] = {}

    def visit(references: tuple[int, ...]) -> int:
        if references not in known:
            if max(references) < 0:
                budget.spend(len(references))
                known[references] = ~len(cases)
                cases.append(references)
            else:
                variable, branches = _split(nodes, references)
                budget.spend(len(set(branches)))
                known[references] = diagram.node(variable, [visit(branch) for branch in branches])
        return known[references]

    try:
        with deep_recursion():
            root = visit(tuple(roots))
    except Unsupported:
        return None
    return Joint(diagram.nodes, root, cases)


def relabel(
    nodes: Sequence[Node], roots: Sequence[int], leaves: Mapping[int, int]
) -> tuple[list[Node], list[int]]:
    """The reduced nodes under ``roots``, and the new roots, once leaf k is named ``leaves[k]``."""
    used = set(roots)
    for index in reversed(range(len(nodes))):
        if index in used:
            used.update(nodes[index][1])
    result = MultiwayDiagram()
    renamed = {~old: ~new for old, new in leaves.items()}
    for index, (variable, children) in enumerate(nodes):
        if index in used:
            renamed[index] = result.node(variable, map(renamed.__getitem__, children))
    return result.nodes, [renamed[root] for root in roots]
