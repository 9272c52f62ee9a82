"""Reduced ordered decision diagrams that share their nodes.

A reference of 0 or more is a node, and a negative one is the leaf `~reference`. Leaves are an
automaton's states, or 0 and 1 in a Boolean function.
"""

import sys
from collections.abc import Callable, Sequence

from nesybench.automata.budget import Budget

type Node = tuple[int, int, int]
"""A variable, the reference to follow when it is false, and the one when it is true."""

FALSE, TRUE = ~0, ~1
LEAF = sys.maxsize
"""What a leaf has in place of a variable. It sorts after all of them."""


def top(nodes: Sequence[Node], reference: int) -> Node:
    """The node behind a reference. A leaf reads as a node that leads to itself."""
    return nodes[reference] if reference >= 0 else (LEAF, reference, reference)


def in_pairs[T](combine: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Reduces as a balanced tree, which keeps a thousand operands from costing a million steps."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return combine(in_pairs(combine, items[:half]), in_pairs(combine, items[half:]))


class Diagram:
    """A growing table of nodes, children before parents. Equal functions get equal references."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.nodes: list[Node] = []
        self._references: dict[Node, int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}

    def node(self, variable: int, low: int, high: int) -> int:
        self.budget.spend()
        if low == high:
            return low
        node = (variable, low, high)
        reference = self._references.setdefault(node, len(self.nodes))
        if reference == len(self.nodes):
            self.nodes.append(node)
        return reference

    def variable(self, index: int) -> int:
        return self.node(index, FALSE, TRUE)

    def cofactors(self, reference: int, variable: int) -> tuple[int, int]:
        """The function with `variable` false and with it true. No earlier variable may occur."""
        tested, low, high = top(self.nodes, reference)
        return (low, high) if tested == variable else (reference, reference)

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        """If-then-else, from which every connective follows."""
        if condition == TRUE or then == otherwise:
            return then
        if condition == FALSE:
            return otherwise
        if then in (TRUE, condition) and otherwise in (FALSE, condition):
            return condition
        key = (condition, then, otherwise)
        if (known := self._choices.get(key)) is None:
            nodes = self.nodes
            first, if_low, if_high = nodes[condition]
            second, then_low, then_high = top(nodes, then)
            third, else_low, else_high = top(nodes, otherwise)
            variable = min(first, second, third)
            if first != variable:
                if_low = if_high = condition
            if second != variable:
                then_low = then_high = then
            if third != variable:
                else_low = else_high = otherwise
            low = self.choose(if_low, then_low, else_low)
            high = self.choose(if_high, then_high, else_high)
            known = self._choices[key] = self.node(variable, low, high)
        return known

    def conjoin(self, a: int, b: int) -> int:
        return self.choose(a, b, FALSE)

    def disjoin(self, a: int, b: int) -> int:
        return self.choose(a, TRUE, b)

    def negate(self, a: int) -> int:
        return self.choose(a, FALSE, TRUE)
