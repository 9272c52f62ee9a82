"""How large an automaton may grow before it is refused."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from nesybench.errors import Unsupported

MAX_STATES = 5_000
MAX_NODES = 100_000
MAX_STEPS = 1_500_000


def too_large() -> Unsupported:
    """The one refusal, so that a results row doesn't show which translator gave up, or where."""
    return Unsupported(
        f"the formula's automaton is past the size budget of {MAX_STATES:,} states and "
        f"{MAX_NODES:,} decision nodes, or takes too long to build"
    )


class Budget:
    """Counts steps of work. Unlike a clock, it gives the same answer on every machine."""

    def __init__(self, refusal: Unsupported, steps: int = MAX_STEPS) -> None:
        self.refusal = refusal
        self.left = steps

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise self.refusal


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Lets a walk go one call deep per variable, of which a large formula has thousands.

    Calls between Python functions take no C stack, and the budget bounds their depth.
    """
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, MAX_STEPS))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)
