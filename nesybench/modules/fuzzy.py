"""Fuzzy LTLf for any t-norm."""

from nesybench.engine import Scan, Wire, constant
from nesybench.errors import InputError
from nesybench.logic import Recurrence, Spec
from nesybench.modules.scan import ScanModule

# Under such a name, a connective would silently give way to the default one.
_MISNAMED = {
    "imply": {"implies", "implication", "residuum"},
    "disjoin": {"disjunction", "conorm", "t_conorm", "tconorm"},
    "negate": {"negation"},
}


class FuzzyModule(ScanModule):
    """The formula as written, under the connectives below. Only `conjoin` must be defined.

    The connectives are called by `__init__`, so set any options that they read before that.
    """

    crisp = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        for name, others in _MISNAMED.items():
            if getattr(type(self), name) is getattr(FuzzyModule, name):
                for other in others & set(dir(type(self))):
                    raise InputError(f"{type(self).__name__}.{other} has no effect; name it {name}")
        recurrence = Recurrence(spec.formula)

        def step(inputs: list[Wire], carries: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            atoms = dict(zip(spec.atoms, inputs, strict=True))
            value, carried = recurrence.step(self, atoms, carries)
            return carried, [value]

        try:
            self.scan = Scan(step, inputs=len(spec.atoms), initial=recurrence.ends, reverse=True)
        except AttributeError as error:
            if str(error).startswith(repr(type(self).__name__)):
                error.args = (f"{error}; set options before super().__init__(spec)",)
            raise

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
