"""DiffLTLf: fuzzy LTLf evaluated directly on the formula, with no automaton.

Andreoni et al., "Time to Reason: Scalable Neurosymbolic Learning for LTLf via Fuzzy Semantics",
arXiv:2608.16443.
"""

from nesybench import FuzzyModule, LogicModule, hookimpl
from nesybench.engine import Wire, maximum, minimum


class Product(FuzzyModule):
    name = "diffltlf-product"

    def conjoin(self, a: Wire, b: Wire) -> Wire:
        return a * b

    def disjoin(self, a: Wire, b: Wire) -> Wire:
        # a + b - ab, in a form that rounding can't take past 1.
        return a + (1 - a) * b


class Godel(FuzzyModule):
    name = "diffltlf-godel"

    def conjoin(self, a: Wire, b: Wire) -> Wire:
        return minimum(a, b)

    def disjoin(self, a: Wire, b: Wire) -> Wire:
        return maximum(a, b)


class Lukasiewicz(FuzzyModule):
    name = "diffltlf-lukasiewicz"

    def conjoin(self, a: Wire, b: Wire) -> Wire:
        return maximum(a + b - 1, 0)

    def disjoin(self, a: Wire, b: Wire) -> Wire:
        return minimum(a + b, 1)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [Product, Godel, Lukasiewicz]
