"""Interval Logic Tensor Networks (Badreddine et al. 2023), on events read off a network's output.

Take an event's probabilities as independent. Given that they show exactly one run, its start and
its end each have a mean and a variance, and each edge of the trapezoid is the ramp of a uniform
distribution with those two moments. The degree of happening is the chance of one run, discounted
if the event is shorter than its edges are vague.

    value = product of the degrees of happening * truth of the relations on the trapezoids
"""

from typing import NamedTuple

import torch
from torch import Tensor

from nesybench import LogicModule, Spec, Unsupported, hookimpl
from nesybench.engine import Scan, Wire, constant, exp, log, logaddexp, minimum
from nesybench.intervals import truth_of
from nesybench.modules import checks_itself, cross_entropy

# Keeps logarithms and roots smooth at 0, and is too small to move a value.
TINY = 1e-12
NEVER = -1e4  # the logarithm of 0
DOUBT = 0.01


class Time(NamedTuple):
    """An uncertain time."""

    mean: Wire
    variance: Wire

    def mix(self, other: Time, share: Wire) -> Time:
        """`other` with probability `share`, and otherwise this."""
        gap = other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap * gap) + share * other.variance
        return Time(self.mean + share * gap, variance)


def advance(p: Wire, now: Wire, carries: list[Wire]) -> list[Wire]:
    """One event's step. So far it had no run, one that is still open, or one run in all."""
    log_none, log_open, log_one, *moments = carries
    opened, start, end = (Time(*moments[i : i + 2]) for i in (0, 2, 4))
    log_on, log_off = log(p + TINY), log(1 - p + TINY)

    log_ready = logaddexp(log_none, log_open)
    opened = opened.mix(Time(now, constant(0)), exp(log_none - log_ready))
    log_open = log_ready + log_on
    log_one = logaddexp(log_open, log_one + log_off)
    still_open = exp(log_open - log_one)
    start = start.mix(opened, still_open)
    end = end.mix(Time(now + 1, constant(0)), still_open)
    return [log_none + log_off, log_open, log_one, *opened, *start, *end]


class ILTN(LogicModule):
    name = "iltn"

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        if spec.relations is None:
            raise Unsupported("iltn needs interval relations, and this task has only a formula")
        self.relations = spec.relations
        columns = [self.atoms.index(event) for event in self.relations.events]
        initial = [0, NEVER, NEVER, 0, 0, 0, 0, 0, 0]

        def step(inputs: list[Wire], carries: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            now, *rest = carries
            following, outputs = [now + 1], []
            for index, column in enumerate(columns):
                state = advance(inputs[column], now, rest[9 * index : 9 * index + 9])
                following += state
                outputs += [minimum(state[2], 0), *state[5:]]
            return following, outputs

        self.scan = Scan(step, inputs=len(self.atoms), initial=[0, *initial * len(columns)])

    @classmethod
    def applies_to(cls, spec: Spec) -> bool:
        return spec.relations is not None

    def events(self, traces: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Corners (B, events, 4), and the logarithms of the degrees of happening (B, events)."""
        outputs = self.scan(traces, lengths).unflatten(1, (-1, 5))
        log_one_run, start, start_variance, end, end_variance = outputs.unbind(-1)
        rise, fall = (3 * start_variance + TINY).sqrt(), (3 * end_variance + TINY).sqrt()
        # Edges that would cross are steepened until they meet, which keeps the expected duration.
        fit = ((end - start) / (rise + fall)).clamp(max=1)
        rise, fall = rise * fit, fall * fit
        corners = torch.stack([start - rise, start + rise, end - fall, end + fall], -1)
        # Without the discount, a small constant probability would pass for a short, sharp event in
        # the middle of the trace, and training would collapse on to it.
        return corners, log_one_run + fit.log()

    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        corners, log_happening = self.events(traces, lengths)
        return log_happening.sum(1).exp() * truth_of(self.relations, corners)

    @checks_itself
    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        # An untrained network shows no single runs, so its values are tiny. Their unbounded
        # logarithms would drive it to one class before it has told any images apart.
        return cross_entropy(DOUBT + (1 - 2 * DOUBT) * self(traces, lengths), labels)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [ILTN]
