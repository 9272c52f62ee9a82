"""The short answer that goes into every row of results: has this task a shortcut?"""

from collections.abc import Mapping as Counts
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from numpy.typing import ArrayLike

from nesybench.audit.encoding import Traces
from nesybench.audit.problem import Problem
from nesybench.audit.search import Search
from nesybench.audit.solver import Budget, OutOfBudget
from nesybench.audit.symmetries import Symmetries, find_symmetries
from nesybench.tasks import Task

# Counted in solver steps and not in seconds, so that every machine writes the same row.
WORK = 8_000_000


@dataclass(frozen=True)
class Shortcuts:
    """`exist` is None if the budget ran out first, and so may `symmetries` be."""

    exist: bool | None = None
    example: str = ""
    symmetries: Symmetries | None = None

    def __str__(self) -> str:
        return {None: "unknown", False: "none", True: self.example}[self.exist]

    def permuted_accuracy(self, confusion: Counts[str, ArrayLike]) -> float | None:
        """Image accuracy under the best permutation of classes that keeps every label.

        `confusion` holds `counts[true][predicted]` by stream. The result is None where the
        permutations or the images' classes are unknown, and for sigmoid outputs.
        """
        return self.symmetries.accuracy(confusion) if self.symmetries and confusion else None


def shortcuts_of(task: Task) -> Shortcuts:
    """Whether some mapping of classes to classes leaves all of the task's labels unchanged."""
    return _cached(Problem.of(task))


@lru_cache(maxsize=256)
def _cached(problem: Problem) -> Shortcuts:
    try:
        return find_shortcuts(Search(Traces(problem, Budget(work=WORK))))
    except OutOfBudget:
        return Shortcuts()


def find_shortcuts(search: Search) -> Shortcuts:
    """As much as the search's budget allows."""
    problem, found = search.problem, Shortcuts()
    # Counts for each fact can't score a permutation of sets of facts.
    scorable = not any(reading.sigmoid for reading in problem.readings)
    with suppress(OutOfBudget):
        if (shortcut := search.find()) is None:
            return Shortcuts(False, symmetries=Symmetries.trivial(problem) if scorable else None)
        found = Shortcuts(True, problem.describe(shortcut))
        for simpler in search.simplified(shortcut):
            found = Shortcuts(True, problem.describe(simpler))
        if scorable:
            found = replace(found, symmetries=find_symmetries(search))
    return found
