"""The original FuzzyA: a DFA whose guards are read in product logic, with a loss of its own.

Umili, Capobianco and De Giacomo, "Grounding LTLf Specifications in Image Sequences", KR 2023.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import compress

from torch import Tensor

from nesybench import LogicModule, ScanModule, Spec, hookimpl
from nesybench.automata import Edge, compile_automaton, edges_of, fuzzy_advance
from nesybench.engine import Scan, Wire, constant, minimum, total
from nesybench.modules import checks_itself, label_weights


def either(a: Wire, b: Wire) -> Wire:
    return a + b - a * b


def just_one(a: Wire, b: Wire) -> Wire:
    return either(a, b) * (1 - a * b)


def fuzzy_scan(edges: Sequence[Edge], accepting: Sequence[bool], spec: Spec) -> Scan:
    """Its outputs are the value, the loss for label 0 and the loss for label 1."""

    def step(inputs: list[Wire], state: list[Wire]) -> tuple[list[Wire], list[Wire]]:
        state = fuzzy_advance(edges, spec, inputs, either, state)
        finals = list(compress(state, accepting))
        # Folding `either` gives 1 - prod(1 - s), without rounding small values away.
        in_any, in_one = reduce(either, finals, constant(0)), reduce(just_one, finals, constant(0))
        return state, [minimum(total(finals), 1), in_any, 1 - in_one]

    return Scan(step, inputs=len(spec.atoms), initial=[1.0] + [0.0] * (len(accepting) - 1))


class OriginalFuzzyA(ScanModule):
    name = "fuzzya-original"
    crisp = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        automaton = compile_automaton(spec.formula, spec.atoms)
        self.scan = fuzzy_scan(edges_of(automaton), automaton.accepting, spec)

    @checks_itself
    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        by_label: Tensor = self.scan(traces, lengths)[:, 1:]
        return (by_label * label_weights(labels, traces)).sum(dim=1).mean()


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [OriginalFuzzyA]
