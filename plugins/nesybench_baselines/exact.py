"""The exact probability of the formula, with each group as one categorical variable.

Each independent part of the formula has an automaton, whose state distribution is carried through
time. P(false) and P(true) are both sums of products, so each keeps its relative precision.
"""

from functools import reduce
from itertools import islice

import torch
from torch import Tensor

from nesybench import LogicModule, Spec, hookimpl
from nesybench.automata import ClassAutomaton, Factor, automata_of, factorise
from nesybench.engine import Scan, Wire
from nesybench.modules import LINEAR, LOGARITHMIC, Instant, Semiring, label_weights

# Whatever underflowed in float64 on the way to a result above this is below its last digit.
TRUSTED = 1e-250
# The loss of a label that no trace of that length can have. Torch's cross-entropy gives the same.
IMPOSSIBLE = 100.0


class Exact(LogicModule):
    name = "exact"
    crisp = True
    reads_classes = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        factor = factorise(spec)
        self.scan = _scan(spec, factor, LINEAR)
        self.log_scan = _scan(spec, factor, LOGARITHMIC)

    @property
    def gates_per_instant(self) -> int:
        return self.scan.circuit.gate_count  # the two scans are one circuit in two semirings

    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        values: Tensor = self.scan(traces.double(), lengths)[:, 1]
        return values.to(traces.dtype)

    def log_value(self, traces: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        needed = label_weights(torch.ones_like(lengths), traces) > 0
        return self.log_probabilities(widened(traces), lengths, needed)[:, 1].to(traces.dtype)

    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        weights = label_weights(labels, traces)
        logs = self.log_probabilities(widened(traces), lengths, weights > 0)
        total = (weights * logs.nan_to_num(neginf=-IMPOSSIBLE)).sum()
        return (total / -len(lengths)).to(traces.dtype)

    def log_probabilities(self, traces: Tensor, lengths: Tensor, needed: Tensor) -> Tensor:
        """(B, 2): log P(false) and log P(true) of float64 traces, right wherever `needed`.

        Log space costs many times more, so only traces whose answer underflows go through it.
        """
        probabilities: Tensor = self.scan(traces, lengths)
        logs = probabilities.clamp(min=TRUSTED).log()
        lost = ((probabilities < TRUSTED) & needed).any(dim=1)
        # Asking a GPU would make the host wait. There the other traces just stop after one step.
        if lost.is_cpu and not lost.any():
            return logs
        return torch.where(lost[:, None], self.log_scan(traces, lengths.where(lost, 1)), logs)


def widened(traces: Tensor) -> Tensor:
    """The traces in float64. The slope of a log near 0 is capped to what their own dtype holds."""
    wide = traces.double()
    if wide.requires_grad and wide is not traces:
        limit = torch.finfo(traces.dtype).max ** 0.85  # leaves room to add many of them up
        wide.register_hook(lambda slope: None if slope is None else slope.clamp(-limit, limit))
    return wide


def _scan(spec: Spec, factor: Factor, semiring: Semiring) -> Scan:
    """The scan whose outputs are P(false) and P(true). It carries every automaton's states."""

    def step(inputs: list[Wire], carries: list[Wire]) -> tuple[list[Wire], list[Wire]]:
        instant = Instant(spec, inputs, semiring)
        before = iter(carries)
        after: list[Wire] = []

        def outcomes(part: Factor) -> list[Wire]:
            if isinstance(part, ClassAutomaton):
                count = len(part.roots)
                masses = instant.flow(part.nodes, part.roots, list(islice(before, count)), count)
                after.extend(masses)
                states = list(zip(masses, part.accepting, strict=True))
                return [semiring.total(m for m, a in states if a == side) for side in (False, True)]
            # A disjunction is a conjunction with false and true exchanged.
            order = 1 if part.conjunction else -1
            return reduce(conjoin, [outcomes(inner)[::order] for inner in part.parts])[::order]

        def conjoin(a: list[Wire], b: list[Wire]) -> list[Wire]:
            false = semiring.add(a[0], semiring.multiply(a[1], b[0]))
            return [false, semiring.multiply(a[1], b[1])]

        both = outcomes(factor)
        # The two add up to 1 but for rounding, which must not take either past it.
        return after, [semiring.divide(outcome, semiring.total(both)) for outcome in both]

    initial = [
        semiring.zero if state else semiring.one
        for automaton in automata_of(factor)
        for state in range(len(automaton.roots))
    ]
    return Scan(step, inputs=len(spec.class_atoms), initial=initial)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [Exact]
