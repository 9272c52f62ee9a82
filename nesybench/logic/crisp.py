"""Boolean truth of a formula on traces: the semantics that labels the data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nesybench.errors import InputError, unknown
from nesybench.logic.formula import Formula, atoms_of
from nesybench.logic.recurrence import Recurrence

type Bools = NDArray[np.bool_]


class _Boolean:
    def constant(self, value: bool) -> Bools:
        return np.array(value)

    def negate(self, a: Bools) -> Bools:
        return ~a

    def conjoin(self, a: Bools, b: Bools) -> Bools:
        return a & b

    def disjoin(self, a: Bools, b: Bools) -> Bools:
        return a | b

    def imply(self, a: Bools, b: Bools) -> Bools:
        return ~a | b


def as_traces(traces: ArrayLike, atoms: int) -> Bools:
    """`traces` as a Boolean array of shape (B, T, atoms)."""
    facts = np.asarray(traces, dtype=bool)
    if facts.ndim != 3 or facts.shape[2] != atoms:
        raise InputError(f"traces must have shape (batch, time, {atoms}), not {facts.shape}")
    return facts


def satisfies(
    formula: Formula, atoms: Sequence[str], traces: ArrayLike, lengths: ArrayLike | None = None
) -> Bools:
    """Whether each trace, (B, T, atoms) with lengths (B,), satisfies the formula."""
    facts = as_traces(traces, len(atoms))
    batch, time, _ = facts.shape
    ends = np.full(batch, time) if lengths is None else np.asarray(lengths)
    if ends.shape != (batch,) or ((ends < 1) | (ends > time)).any():
        raise InputError(f"lengths must be {batch} numbers, each from 1 to {time}")
    position = {name: index for index, name in enumerate(atoms)}
    columns = {}
    for name in atoms_of(formula):
        if name not in position:
            raise unknown("atom", name, atoms)
        columns[name] = np.ascontiguousarray(facts[:, :, position[name]].T)

    recurrence, algebra = Recurrence(formula), _Boolean()
    carries = [algebra.constant(end) for end in recurrence.ends]
    value = algebra.constant(False)
    for instant in reversed(range(ends.max(initial=0))):
        now = {name: column[instant] for name, column in columns.items()}
        value, carries = recurrence.step(algebra, now, carries)
        if not (real := instant < ends).all():
            pairs = zip(carries, recurrence.ends, strict=True)
            carries = [np.where(real, carry, end) for carry, end in pairs]
    return np.broadcast_to(value, (batch,)).copy()
