"""A SAT solver that builds shared Boolean gates, and gives up when its budget is spent."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

TRUE = 1
FALSE = -1

# One unit of work is a clause written, or this many propagations: both take about a microsecond.
_PROPAGATIONS_PER_UNIT = 5
_PROPAGATIONS_PER_SLICE = 200_000
_CLAUSES_PER_OPTION = 4
MAX_CLAUSES = 4_000_000  # for each solver, so that a long time limit can't fill the memory


class OutOfBudget(Exception):
    """The search was stopped, so nothing follows from its having found nothing."""


@dataclass
class Budget:
    """What a search may still spend. A limit on work alone gives the same answer every time."""

    work: float = math.inf
    seconds: float = math.inf
    _started: float = field(default_factory=time.monotonic, init=False, repr=False)

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0 or time.monotonic() - self._started > self.seconds:
            raise OutOfBudget


class Solver:
    """Literals are non-zero integers. Equal gates get the same literal, and constants fold."""

    def __init__(self, budget: Budget) -> None:
        from pysat.solvers import Minisat22

        self._sat = Minisat22(bootstrap_with=[[TRUE]])
        self._budget = budget
        self._variables = 1
        self._clauses = 0
        self._propagations = 0
        self._gates: dict[object, int] = {}
        self._model: list[int] = []

    def variable(self) -> int:
        self._variables += 1
        return self._variables

    def check_room(self, clauses: int) -> None:
        """Give up now if that many more clauses can't fit."""
        if self._clauses + clauses > MAX_CLAUSES:
            raise OutOfBudget

    def require(self, *clauses: Sequence[int]) -> None:
        self.check_room(len(clauses))
        self._clauses += len(clauses)
        self._budget.spend(len(clauses))
        for clause in clauses:
            self._sat.add_clause(clause)

    def choices(self, counts: Sequence[int], times: int) -> list[list[tuple[int, ...]]]:
        """`times` rows, each with a tuple of new literals for each count. One in a tuple holds."""
        self.check_room(_CLAUSES_PER_OPTION * times * sum(counts))
        return [[self._one_of(count) for count in counts] for _ in range(times)]

    def _one_of(self, count: int) -> tuple[int, ...]:
        literals = tuple(self.variable() for _ in range(count))
        self.require(literals)
        self.at_most_one(literals)
        return literals

    def at_most_one(self, literals: Sequence[int], when: int = TRUE) -> None:
        seen = FALSE
        for literal in literals:
            self.require([-when, -seen, -literal])
            seen = self.disjoin(seen, literal)

    def all(self, literals: Iterable[int]) -> int:
        operands = frozenset(literals) - {TRUE}
        if FALSE in operands or any(-literal in operands for literal in operands):
            return FALSE
        if len(operands) < 2:
            return min(operands, default=TRUE)
        if (gate := self._gates.get(operands)) is None:
            gate = self._gates[operands] = self.variable()
            self.require(
                [gate, *(-literal for literal in operands)],
                *([-gate, literal] for literal in operands),
            )
        return gate

    def any(self, literals: Iterable[int]) -> int:
        return -self.all(-literal for literal in literals)

    def constant(self, value: bool) -> int:
        return TRUE if value else FALSE

    def negate(self, a: int) -> int:
        return -a

    def conjoin(self, a: int, b: int) -> int:
        return self.all((a, b))

    def disjoin(self, a: int, b: int) -> int:
        return -self.all((-a, -b))

    def imply(self, a: int, b: int) -> int:
        return -self.all((a, -b))

    def differ(self, a: int, b: int) -> int:
        return self.disjoin(self.conjoin(a, -b), self.conjoin(-a, b))

    def select(self, choice: tuple[int, ...], options: tuple[int, ...]) -> int:
        """The option at the position where `choice`, made by `choices`, holds."""
        if len(set(options)) == 1:
            return options[0]
        if set(options) == {TRUE, FALSE} and options.count(TRUE) == 1:
            return choice[options.index(TRUE)]
        if (gate := self._gates.get((choice, options))) is None:
            gate = self._gates[choice, options] = self.variable()
            for chosen, option in zip(choice, options, strict=True):
                if option != FALSE:
                    self.require([-chosen, -option, gate])
                if option != TRUE:
                    self.require([-chosen, option, -gate])
            # Redundant, but they let a known result rule choices out.
            self.require(
                [-gate, *(c for c, option in zip(choice, options, strict=True) if option != FALSE)],
                [gate, *(c for c, option in zip(choice, options, strict=True) if option != TRUE)],
            )
        return gate

    def solve(self, assumptions: Sequence[int] = ()) -> bool:
        if FALSE in assumptions:
            return False
        while True:
            self._sat.prop_budget(_PROPAGATIONS_PER_SLICE)
            found = self._sat.solve_limited(assumptions)
            before, self._propagations = self._propagations, self._sat.accum_stats()["propagations"]
            self._budget.spend(1 + (self._propagations - before) // _PROPAGATIONS_PER_UNIT)
            if found is not None:
                self._model = self._sat.get_model() if found else []
                return bool(found)

    def holds(self, literal: int) -> bool:
        """Whether the literal is true in the last solution."""
        return self._model[abs(literal) - 1] == literal

    def chosen(self, choice: Sequence[int]) -> int:
        """The position at which `choice` holds in the last solution."""
        return next(position for position, literal in enumerate(choice) if self.holds(literal))
