"""Interval Logic Tensor Networks (Badreddine et al.): a fuzzy logic of events with duration."""

from nesybench.intervals.connectives import (
    approx,
    conjoin,
    disjoin,
    exists,
    forall,
    imply,
    negate,
)
from nesybench.intervals.event import Event
from nesybench.intervals.knowledge import dissatisfaction, maximise
from nesybench.intervals.stated import truth_of
from nesybench.intervals.terms import (
    Active,
    After,
    Before,
    End,
    Start,
    after,
    before,
    contains,
    duration,
    during,
    equals,
    finishes,
    meets,
    membership,
    overlaps,
    starts,
)

__all__ = [
    "Active",
    "After",
    "Before",
    "End",
    "Event",
    "Start",
    "after",
    "approx",
    "before",
    "conjoin",
    "contains",
    "disjoin",
    "dissatisfaction",
    "duration",
    "during",
    "equals",
    "exists",
    "finishes",
    "forall",
    "imply",
    "maximise",
    "meets",
    "membership",
    "negate",
    "overlaps",
    "starts",
    "truth_of",
]
