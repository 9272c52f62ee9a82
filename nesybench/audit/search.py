"""The search for mappings of symbols that leave every label unchanged.

One solver proposes a mapping, and another looks for a trace whose label the mapping changes.
Each such trace becomes a constraint on later proposals. So a mapping is returned only once it is
proved on all traces, and "there is none" only once no proposal is left.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

from nesybench.audit.encoding import Choice, Traces, atom_diagrams, unroll
from nesybench.audit.problem import Mapping
from nesybench.audit.solver import Solver


class Search:
    """`targets[reading][symbol][target]` is the literal for taking a symbol for that target."""

    def __init__(self, traces: Traces) -> None:
        self.traces = traces
        self.problem = problem = traces.problem
        self.solver = solver = Solver(traces.budget)
        self.targets: list[list[Choice]] = [
            [choice for (choice,) in solver.choices([reading.symbols], reading.symbols)]
            for reading in problem.readings
        ]
        self._diagrams = atom_diagrams(problem.tables(problem.identity))
        self._share_networks()
        self._moved = -solver.all(self.literals(problem.identity))

    def literals(self, mapping: Mapping) -> list[int]:
        return [
            choice[target]
            for choices, targets in zip(self.targets, mapping, strict=True)
            for choice, target in zip(choices, targets, strict=True)
        ]

    def find(self, assumptions: Sequence[int] = ()) -> Mapping | None:
        """A shortcut that meets the assumptions, or None if there is none."""
        while self.solver.solve([self._moved, *assumptions]):
            mapping = tuple(tuple(map(self.solver.chosen, choices)) for choices in self.targets)
            if (changed := self.traces.changed_by(mapping)) is None:
                return mapping
            self._keep_label(*changed)
        return None

    def find_all(self, assumptions: Sequence[int] = ()) -> Iterator[Mapping]:
        new = self.solver.variable()
        while (mapping := self.find([new, *assumptions])) is not None:
            yield mapping
            self.solver.require([-new, *(-literal for literal in self.literals(mapping))])

    def simplified(self, shortcut: Mapping) -> Iterator[Mapping]:
        """Shortcuts that move fewer and fewer of the symbols that this one moves."""
        identity = self.literals(self.problem.identity)
        for literal in identity:
            held = set(self.literals(shortcut))
            fixed = [other for other in identity if other in held]
            if literal not in held and (simpler := self.find([*fixed, literal])) is not None:
                yield (shortcut := simpler)

    def _keep_label(self, trace: list[list[int]], label: bool) -> None:
        readings = [self.targets[reading] for reading in self.problem.reading_of]
        seen = [[targets[c] for targets, c in zip(readings, now, strict=True)] for now in trace]
        value = unroll(self.solver, self.problem.spec.formula, self._diagrams, seen)[-1]
        self.solver.require([value if label else -value])

    def _share_networks(self) -> None:
        """What a network answers on all its outputs binds the streams that read the first few."""
        readings = zip(self.problem.readings, self.targets, strict=True)
        for (narrow, few), (wide, many) in permutations(readings, 2):
            if narrow.narrows(wide):
                binding = wide.symbols if wide.sigmoid else narrow.symbols
                self.solver.require(
                    *(
                        [-many[symbol][target], few[symbol][target % narrow.symbols]]
                        for symbol in range(narrow.symbols)
                        for target in range(binding)
                    )
                )
