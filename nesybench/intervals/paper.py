"""The four tasks of the ILTN paper (Badreddine et al., 2023)."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from nesybench.intervals import terms
from nesybench.intervals.connectives import approx, negate
from nesybench.intervals.event import Event
from nesybench.intervals.knowledge import KnowledgeBase, maximise


@dataclass(frozen=True)
class Problem:
    """Learn `unknown`, an event or a time called `symbol`, among the `given` intervals."""

    symbol: str
    unknown: Event | Tensor
    given: dict[str, Tensor]
    knowledge: KnowledgeBase
    steps: int

    def position(self) -> list[float]:
        """The unknown's four corners, or its one time."""
        value = self.unknown.corners if isinstance(self.unknown, Event) else self.unknown
        return value.reshape(-1).tolist()


@dataclass(frozen=True)
class Solution:
    """The unknown's position and the constraints' truths, before and after training."""

    name: str
    problem: Problem
    steps: int
    start: list[float]
    end: list[float]
    truths_before: dict[str, float]
    truths: dict[str, float]
    seconds: float


def _between() -> Problem:
    a, c = torch.tensor([0.5, 1.5, 3, 5]), torch.tensor([11.0, 12, 14, 15])
    event = Event([1, 2, 2.5, 4.5])

    def knowledge() -> dict[str, Tensor]:
        b = event.corners
        return {
            "after(B, A)": terms.after(b, a),
            "before(B, C)": terms.before(b, c),
            "duration(B) ~ 3": approx(terms.duration(b), 3),
        }

    return Problem("B", event, {"A": a, "C": c}, knowledge, steps=50)


def _starting() -> Problem:
    c = torch.tensor([11.0, 12, 14, 15])
    event = Event([1, 2, 2.5, 4.5])

    def knowledge() -> dict[str, Tensor]:
        b = event.corners
        return {
            "starts(B, C)": terms.starts(b, c),
            "duration(B) ~ 1.5": approx(terms.duration(b), 1.5),
        }

    return Problem("B", event, {"C": c}, knowledge, steps=500)


def _overlapping() -> Problem:
    b, instants = torch.tensor([5.0, 6, 9, 10]), torch.tensor([3.0, 2])
    event = Event([0.5, 1.5, 3, 5])

    def knowledge() -> dict[str, Tensor]:
        a = event.corners
        at_three, at_two = terms.membership(a, instants)
        return {
            "overlaps(A, B)": terms.overlaps(a, b),
            "Active(A) at 3": at_three,
            "!Active(A) at 2": negate(at_two),
        }

    return Problem("A", event, {"B": b}, knowledge, steps=5000)


def _ending() -> Problem:
    a = torch.tensor([6.0, 6, 9, 9])
    end = terms.End(a)
    x = torch.tensor(2.0, requires_grad=True)
    return Problem(
        "x", x, {"A": a, "End(A)": end}, lambda: {"x in End(A)": terms.membership(end, x)}, 200
    )


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "T1": _between,
    "T2": _starting,
    "T3": _overlapping,
    "T4": _ending,
}


def solve(name: str, steps: int | None = None, *, keep_best: bool = True) -> Solution:
    """Train one of `PROBLEMS`, by default for as many steps as the paper does."""
    problem = PROBLEMS[name]()
    steps = problem.steps if steps is None else steps
    start = problem.position()
    before = maximise(problem.knowledge, [problem.unknown], steps=0)
    began = time.perf_counter()
    truths = maximise(problem.knowledge, [problem.unknown], steps=steps, keep_best=keep_best)
    seconds = time.perf_counter() - began
    end = problem.position()
    return Solution(name, problem, steps, start, end, _floats(before), _floats(truths), seconds)


def _floats(truths: dict[str, Tensor]) -> dict[str, float]:
    return {name: truth.item() for name, truth in truths.items()}
