"""The built-in translator from LTLf to a minimal DFA.

Connectives at the top of a formula become products of automata. What lies below them is translated
by progression: a state is what the rest of the trace still owes, as a Boolean function of
obligations such as "`F b` holds from the next instant".
"""

import operator
from collections.abc import Callable
from functools import partial, reduce

from nesybench.automata.automaton import Automaton
from nesybench.automata.budget import Budget, deep_recursion
from nesybench.automata.construct import complement, explore, minimise, product
from nesybench.automata.diagram import FALSE, LEAF, TRUE, Diagram, Node, in_pairs, top
from nesybench.errors import Unsupported
from nesybench.logic import (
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
)

CONNECTIVES: dict[type[Formula], Callable[[bool, bool], bool]] = {
    And: operator.and_,
    Or: operator.or_,
    Implies: operator.le,
    Iff: operator.eq,
}


def translate(formula: Formula, atoms: tuple[str, ...]) -> Automaton:
    budget = Budget()
    columns = {name: index for index, name in enumerate(atoms)}

    def build(part: Formula) -> Automaton:
        if isinstance(part, Not):
            return complement(build(part.operand))
        if type(part) not in CONNECTIVES:
            return minimise(Progression(columns, budget).automaton(part, atoms), budget)
        combine = partial(product, CONNECTIVES[type(part)], budget=budget)
        operands = [build(child) for child in part.children]
        try:
            return in_pairs(combine, operands)
        except Unsupported:
            if len(operands) <= 2:
                raise
        # A half can be huge where the whole is small. So try MONA's order too: constants first,
        # and then from the left.
        return reduce(combine, sorted(operands, key=lambda operand: len(operand.states) > 1))

    with deep_recursion():
        return build(formula)


def holds_when_empty(formula: Formula) -> bool:
    """The verdict on a trace with no instants, as ltlf2dfa gives it.

    No real trace is empty, but this decides whether the initial state accepts, and so whether it
    merges with another one.
    """
    match formula:
        case Constant(value):
            return value
        case Not(operand):
            return not holds_when_empty(operand)
        case And() | Or() | Implies() | Iff():
            verdicts = [holds_when_empty(child) for child in formula.children]
            return in_pairs(CONNECTIVES[type(formula)], verdicts)
        case _:
            return isinstance(formula, Last | WeakNext | Always | WeakUntil | Release)


class Progression:
    """One formula's obligations. In the diagram, their variables come after the atoms'."""

    def __init__(self, columns: dict[str, int], budget: Budget) -> None:
        self.columns = columns
        self.diagram = Diagram(budget)
        # For each obligation: what it asks of the next instant, and whether it holds without one.
        self.obligations: dict[int, tuple[int, bool]] = {}
        self._now: dict[Formula, int] = {}
        self._later: dict[tuple[int, bool], int] = {}
        self._advanced = {FALSE: FALSE, TRUE: TRUE}

    def automaton(self, formula: Formula, atoms: tuple[str, ...]) -> Automaton:
        initial = self.later(self.now(formula), holds_when_empty(formula))
        return explore(atoms, initial, self.advance, self.split, self.accepts, self.diagram.budget)

    def now(self, formula: Formula) -> int:
        """The formula's truth, as a function of this instant's atoms and of obligations."""
        if formula not in self._now:
            self._now[formula] = self._expand(formula, [self.now(f) for f in formula.children])
        return self._now[formula]

    def _expand(self, formula: Formula, operands: list[int]) -> int:
        diagram = self.diagram
        match formula, operands:
            case Atom(name), _:
                return diagram.variable(self.columns[name])
            case Constant(value), _:
                return TRUE if value else FALSE
            case Last(), _:
                return self.later(FALSE, at_end=True)
            case Not(), [a]:
                return diagram.negate(a)
            case And(), _:
                return in_pairs(diagram.conjoin, operands)
            case Or(), _:
                return in_pairs(diagram.disjoin, operands)
            case Implies(), [a, b]:
                return diagram.choose(a, b, TRUE)
            case Iff(), [a, b]:
                return diagram.choose(a, b, diagram.negate(b))
            case Next() | WeakNext(), [a]:
                return self.later(a, holds_when_empty(formula))
            case Eventually(), [b]:
                return self.fixpoint(formula, TRUE, b, diagram.disjoin, diagram.conjoin)
            case Always(), [b]:
                return self.fixpoint(formula, FALSE, b, diagram.conjoin, diagram.disjoin)
            case Until() | WeakUntil(), [a, b]:
                return self.fixpoint(formula, a, b, diagram.disjoin, diagram.conjoin)
            case Release() | StrongRelease(), [a, b]:
                return self.fixpoint(formula, a, b, diagram.conjoin, diagram.disjoin)
        raise TypeError(f"not a formula: {formula!r}")

    def later(self, condition: int, at_end: bool) -> int:
        """The obligation that `condition` holds at the next instant, or `at_end` without one."""
        if (condition, at_end) not in self._later:
            variable = len(self.columns) + len(self.obligations)
            self.obligations[variable] = (condition, at_end)
            self._later[condition, at_end] = self.diagram.variable(variable)
        return self._later[condition, at_end]

    def fixpoint(
        self,
        formula: Formula,
        a: int,
        b: int,
        outer: Callable[[int, int], int],
        inner: Callable[[int, int], int],
    ) -> int:
        """`outer(b, inner(a, the same at the next instant))`."""
        at_end = holds_when_empty(formula)
        variable = len(self.columns) + len(self.obligations)
        again = self.diagram.variable(variable)
        # `b` implies `a U b`. Saying so of their obligations keeps `a U (b U (c U ...))` from
        # visiting every subset of them.
        if (b, at_end) in self._later:
            again = outer(again, self._later[b, at_end])
        now = outer(b, inner(a, again))
        self.obligations[variable] = (now, at_end)
        self._later.setdefault((now, at_end), again)
        return now

    def advance(self, state: int) -> int:
        """The state with each obligation replaced by what it asks of the instant that now comes."""
        if state not in self._advanced:
            variable, low, high = self.diagram.nodes[state]
            condition, _ = self.obligations[variable]
            advanced = self.diagram.choose(condition, self.advance(high), self.advance(low))
            self._advanced[state] = advanced
        return self._advanced[state]

    def split(self, reference: int) -> Node:
        """Once all atoms are decided, the function that remains is the next state."""
        variable, low, high = top(self.diagram.nodes, reference)
        return variable if variable < len(self.columns) else LEAF, low, high

    def accepts(self, state: int) -> bool:
        while state >= 0:
            variable, low, high = self.diagram.nodes[state]
            _, at_end = self.obligations[variable]
            state = high if at_end else low
        return state == TRUE
