"""The original FuzzyA: a DFA whose guards are read in product logic, with a loss of its own.

Umili, Capobianco and De Giacomo, "Grounding LTLf Specifications in Image Sequences", KR 2023.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import compress

import torch
from torch import Tensor

from nesybench import InputError, LogicModule, ScanModule, Spec, hookimpl
from nesybench.automata import Edge, advance, compile_automaton, edges_of, fuzzy_weights
from nesybench.engine import Scan, Wire, constant, minimum, total
from nesybench.modules import checks_itself


def either(a: Wire, b: Wire) -> Wire:
    return a + b - a * b


def just_one(a: Wire, b: Wire) -> Wire:
    return either(a, b) * (1 - a * b)


def fuzzy_scan(edges: Sequence[Edge], accepting: Sequence[bool], atoms: Sequence[str]) -> Scan:
    """Its outputs are the value, the loss for label 0 and the loss for label 1."""

    def step(inputs: list[Wire], state: list[Wire]) -> tuple[list[Wire], list[Wire]]:
        state = advance(fuzzy_weights(edges, dict(zip(atoms, inputs, strict=True)), either), state)
        finals = list(compress(state, accepting))
        # Folding `either` gives 1 - prod(1 - s), without rounding small values away.
        in_any, in_one = reduce(either, finals, constant(0)), reduce(just_one, finals, constant(0))
        return state, [minimum(total(finals), 1), in_any, 1 - in_one]

    return Scan(step, inputs=len(atoms), initial=[1.0] + [0.0] * (len(accepting) - 1))


class OriginalFuzzyA(ScanModule):
    name = "fuzzya-original"
    crisp = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        automaton = compile_automaton(spec.formula, spec.atoms)
        self.scan = fuzzy_scan(edges_of(automaton), automaton.accepting, spec.atoms)

    @checks_itself
    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        _, if_negative, if_positive = self.scan(traces, lengths).unbind(1)
        positive = torch.as_tensor(labels, device=traces.device).bool()
        if positive.shape != if_positive.shape:
            raise InputError(f"the labels have shape {tuple(positive.shape)}, not (batch,)")
        return torch.where(positive, if_positive, if_negative).mean()


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [OriginalFuzzyA]
