"""Random formulas, for checks and benchmarks."""

from collections.abc import Sequence
from random import Random

from nesybench.logic.formula import BINARY, UNARY, And, Atom, Constant, Formula, Last, Or

_RARE_LEAVES = (Constant(True), Constant(False), Last())


def random_formula(rng: Random, atoms: Sequence[str], size: int) -> Formula:
    """A formula of about `size` nodes, drawn from the whole syntax."""
    if size <= 1:
        return rng.choice(_RARE_LEAVES) if rng.random() < 0.06 else Atom(rng.choice(atoms))
    if size == 2 or rng.random() < 0.35:
        return rng.choice(UNARY)(random_formula(rng, atoms, size - 1))
    split = rng.randint(1, size - 2)
    left, right = random_formula(rng, atoms, split), random_formula(rng, atoms, size - 1 - split)
    if rng.random() < 0.45:
        return rng.choice((And, Or))((left, right))
    return rng.choice(BINARY)(left, right)
