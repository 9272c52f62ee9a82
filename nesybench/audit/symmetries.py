"""The permutations of classes that keep every label, and accuracy up to them.

They form a group, often too large to list: k classes that no atom mentions give k! of them. So it
is held as blocks of freely interchangeable classes, and one permutation for each way to move the
blocks onto each other.
"""

import math
from collections.abc import Mapping as Counts
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from nesybench.audit.problem import Mapping, Problem
from nesybench.audit.search import Search


@dataclass(frozen=True)
class Symmetries:
    problem: Problem
    # Each is a reading's index and some of its classes. Together they cover the widest readings.
    blocks: tuple[tuple[int, tuple[int, ...]], ...]
    arrangements: tuple[Mapping, ...]

    @classmethod
    def trivial(cls, problem: Problem) -> Symmetries:
        blocks = ((r, (c,)) for r in _networks(problem) for c in problem.identity[r])
        return cls(problem, tuple(blocks), (problem.identity,))

    @property
    def count(self) -> int:
        return len(self.arrangements) * math.prod(math.factorial(len(b)) for _, b in self.blocks)

    def accuracy(self, confusion: Counts[str, ArrayLike]) -> float | None:
        """The image accuracy under the best of the permutations."""
        readings = self.problem.readings
        matrices = {r: np.zeros((readings[r].symbols,) * 2) for r in _networks(self.problem)}
        for r, matrix in matrices.items():
            for reading in readings:
                if reading is readings[r] or reading.narrows(readings[r]):
                    for stream in reading.streams:
                        counts = np.asarray(confusion[stream.name])
                        matrix[: stream.classes, : stream.classes] += counts
        right = max(
            sum(_best(matrices[r][np.ix_(b, [mapping[r][c] for c in b])]) for r, b in self.blocks)
            for mapping in self.arrangements
        )
        total = sum(matrix.sum() for matrix in matrices.values())
        return float(right / total) if total else None


def find_symmetries(search: Search) -> Symmetries:
    problem, solver = search.problem, search.solver
    one_to_one = solver.variable()
    for reading, choices in zip(problem.readings, search.targets, strict=True):
        for sources in zip(*choices, strict=True):
            solver.at_most_one(sources, when=one_to_one)
        # A stream with fewer classes must keep them among themselves.
        for kept in (other.symbols for other in problem.readings if other.narrows(reading)):
            solver.require(*([-one_to_one, *choice[:kept]] for choice in choices[:kept]))
    if search.find([one_to_one]) is None:
        return Symmetries.trivial(problem)

    def swappable(reading: int, a: int, b: int) -> bool:
        swap = {(reading, a): b, (reading, b): a}
        literals = [
            search.targets[r][c][swap.get((r, c), c)]
            for r in _networks(problem)
            for c in problem.identity[r]
        ]
        return search.find([one_to_one, *literals]) is not None

    blocks: list[tuple[int, list[int]]] = []
    for r in _networks(problem):
        for c in problem.identity[r]:
            home = next((b for other, b in blocks if other == r and swappable(r, b[0], c)), None)
            if home is None:
                blocks.append((r, [c]))
            else:
                home.append(c)

    in_order = solver.variable()
    for r, block in blocks:
        for lower, upper in pairwise(search.targets[r][c] for c in block):
            solver.require(*([-in_order, -at, *upper[d + 1 :]] for d, at in enumerate(lower)))
    arrangements = (problem.identity, *search.find_all([one_to_one, in_order]))
    return Symmetries(problem, tuple((r, tuple(block)) for r, block in blocks), arrangements)


def _networks(problem: Problem) -> list[int]:
    """The widest reading of each network."""
    readings = problem.readings
    return [r for r, reading in enumerate(readings) if not any(map(reading.narrows, readings))]


def _best(counts: np.ndarray) -> float:
    if len(counts) == 1:
        return float(counts[0, 0])
    from scipy.optimize import linear_sum_assignment

    return float(counts[linear_sum_assignment(counts, maximize=True)].sum())
