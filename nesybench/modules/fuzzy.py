"""Fuzzy LTLf for any t-norm."""

from nesybench.engine import Scan, Wire, constant
from nesybench.logic import Recurrence, Spec
from nesybench.modules.scan import ScanModule


class FuzzyModule(ScanModule):
    """The formula as written, under the connectives below. Only `conjoin` must be defined.

    The connectives are called by `__init__`, so set any options that they read before that.
    """

    crisp = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        recurrence = Recurrence(spec.formula)

        def step(inputs: list[Wire], carries: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            atoms = dict(zip(spec.atoms, inputs, strict=True))
            value, carried = recurrence.step(self, atoms, carries)
            return carried, [value]

        self.scan = Scan(step, inputs=len(spec.atoms), initial=recurrence.ends, reverse=True)

    def conjoin(self, a: Wire, b: Wire) -> Wire:
        raise NotImplementedError(f"{type(self).__name__} must define conjoin(a, b), its t-norm")

    def disjoin(self, a: Wire, b: Wire) -> Wire:
        return self.negate(self.conjoin(self.negate(a), self.negate(b)))

    def negate(self, a: Wire) -> Wire:
        return 1 - a

    def imply(self, a: Wire, b: Wire) -> Wire:
        return self.disjoin(self.negate(a), b)

    def constant(self, value: bool) -> Wire:
        return constant(value)
