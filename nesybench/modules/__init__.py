"""The base classes of logic modules."""

from nesybench.modules.base import LogicModule, checks_itself, cross_entropy
from nesybench.modules.fuzzy import FuzzyModule
from nesybench.modules.scan import ScanModule

__all__ = ["FuzzyModule", "LogicModule", "ScanModule", "checks_itself", "cross_entropy"]
