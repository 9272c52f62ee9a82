"""How large an automaton may grow before it is refused."""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from threading import RLock
from typing import Any, cast

from nesybench.errors import Unsupported

MAX_STATES = 5_000
MAX_NODES = 100_000
MAX_STEPS = 1_500_000

# One reason for all limits, so that a results row doesn't show which translator gave up, or where.
TOO_LARGE = (
    f"the formula's automaton is past the size budget of {MAX_STATES:,} states and "
    f"{MAX_NODES:,} decision nodes, or takes too long to build"
)

_RECURSION_LIMIT = RLock()


class Budget:
    """Counts steps of work. Unlike a clock, it gives the same answer on every machine."""

    def __init__(self, steps: int = MAX_STEPS, reason: str = TOO_LARGE) -> None:
        self.reason = reason
        self.left = steps

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise Unsupported(self.reason)


def remembered[F: Callable[..., Any]](function: F) -> F:
    """Caches results and refusals alike, so that ten seeds don't each spend the whole budget."""

    @lru_cache(maxsize=256)
    def attempt(*arguments: Hashable) -> Any:
        try:
            return function(*arguments)
        except Unsupported as refusal:
            return Unsupported(*refusal.args)  # without the traceback, which holds the failed work

    @wraps(function)
    def recall(*arguments: Hashable) -> Any:
        outcome = attempt(*arguments)
        if isinstance(outcome, Unsupported):
            raise Unsupported(*outcome.args)
        return outcome

    return cast(F, recall)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Lets a walk go one call deep per variable, of which a large formula has thousands.

    Calls between Python functions take no C stack, and the budget bounds their depth.
    """
    with _RECURSION_LIMIT:  # all threads share it
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(max(usual, MAX_STEPS))
        try:
            yield
        finally:
            sys.setrecursionlimit(usual)
