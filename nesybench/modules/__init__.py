"""The base classes of logic modules."""

from nesybench.engine.loss import cross_entropy
from nesybench.modules.base import LogicModule, checks_itself
from nesybench.modules.flow import LINEAR, LOGARITHMIC, Instant, Semiring
from nesybench.modules.fuzzy import FuzzyModule
from nesybench.modules.labels import label_weights
from nesybench.modules.predicates import PredicateLayer
from nesybench.modules.scan import ScanModule

__all__ = [
    "LINEAR",
    "LOGARITHMIC",
    "FuzzyModule",
    "Instant",
    "LogicModule",
    "PredicateLayer",
    "ScanModule",
    "Semiring",
    "checks_itself",
    "cross_entropy",
    "label_weights",
]
