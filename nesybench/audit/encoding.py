"""A formula unrolled over time into a solver's gates, and questions about all traces at once."""

from collections.abc import Iterable, Sequence
from collections.abc import Mapping as Named
from dataclasses import dataclass

import numpy as np

from nesybench.audit.problem import Mapping, Problem, Table
from nesybench.audit.solver import Budget, Solver
from nesybench.logic import Formula, Recurrence, atoms_of

# One literal for each symbol of a stream, of which exactly one holds.
type Choice = tuple[int, ...]


@dataclass(frozen=True)
class Diagram:
    """An atom's truth table with equal parts merged: 400 edges, not 10,000, for `w + x == y + z`.

    Each level is a stream and its nodes. A node lists, for each symbol, a node of the level before.
    Before the first level come the two nodes false and true.
    """

    levels: tuple[tuple[int, tuple[tuple[int, ...], ...]], ...]
    root: int

    @classmethod
    def of(cls, table: Table) -> Diagram:
        streams, truth = table
        nodes, levels = np.ravel(truth).astype(int).tolist(), []
        for stream, symbols in zip(streams[::-1], np.shape(truth)[::-1], strict=True):
            rows: dict[tuple[int, ...], int] = {}
            nodes = [
                rows.setdefault(tuple(nodes[start : start + symbols]), len(rows))
                for start in range(0, len(nodes), symbols)
            ]
            levels.append((stream, tuple(rows)))
        return cls(tuple(levels), nodes[0])

    def encode(self, solver: Solver, instant: Sequence[Choice]) -> int:
        nodes = [solver.constant(False), solver.constant(True)]
        for stream, rows in self.levels:
            nodes = [solver.select(instant[stream], tuple(nodes[n] for n in row)) for row in rows]
        return nodes[self.root]


def atom_diagrams(tables: Named[str, Table]) -> dict[str, Diagram]:
    return {atom: Diagram.of(table) for atom, table in tables.items()}


def unroll(
    solver: Solver,
    formula: Formula,
    diagrams: Named[str, Diagram],
    trace: Iterable[Sequence[Choice]],
) -> list[int]:
    """The formula's truth on the last 1, 2, ... instants of a trace given last instant first."""
    recurrence, used = Recurrence(formula), atoms_of(formula)
    carries = [solver.constant(end) for end in recurrence.ends]
    truths = []
    for instant in trace:
        atoms = {atom: diagrams[atom].encode(solver, instant) for atom in used}
        truth, carries = recurrence.step(solver, atoms, carries)
        truths.append(truth)
    return truths


class Traces:
    """Every trace of a task. The suffixes of one longest trace stand for all the shorter ones."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem, self.budget = problem, budget
        self._solver = solver = Solver(budget)
        shortest, longest = problem.length
        self._lengths = slice(shortest - 1, longest)
        self._trace = solver.choices([stream.symbols for stream in problem.streams], longest)
        diagrams = atom_diagrams(problem.tables(problem.identity))
        self._harmless = {tuple(diagrams.values())}
        self._labels = self._truths(problem.spec.formula, diagrams)
        self._possible = self._truths(problem.support, diagrams)

    def can_be(self, label: bool) -> bool:
        wanted = [truth if label else -truth for truth in self._labels]
        return self._length_with(wanted) is not None

    def changed_by(self, mapping: Mapping) -> tuple[list[list[int]], bool] | None:
        """A trace whose label the mapping changes, last instant first, and its true label."""
        diagrams = atom_diagrams(self.problem.tables(mapping))
        if tuple(diagrams.values()) in self._harmless:
            return None
        solver = self._solver
        mapped = self._truths(self.problem.spec.formula, diagrams)
        index = self._length_with(
            [solver.differ(*pair) for pair in zip(self._labels, mapped, strict=True)]
        )
        if index is None:
            self._harmless.add(tuple(diagrams.values()))
            return None
        instants = self._trace[: self.problem.length[0] + index]
        return [list(map(solver.chosen, now)) for now in instants], solver.holds(
            self._labels[index]
        )

    def _truths(self, formula: Formula, diagrams: Named[str, Diagram]) -> list[int]:
        return unroll(self._solver, formula, diagrams, self._trace)[self._lengths]

    def _length_with(self, conditions: Sequence[int]) -> int | None:
        """Solve for a trace that meets its length's condition, and say which condition that is."""
        solver = self._solver
        met = [solver.all(pair) for pair in zip(self._possible, conditions, strict=True)]
        if not solver.solve([solver.any(met)]):
            return None
        return next(index for index, literal in enumerate(met) if solver.holds(literal))
