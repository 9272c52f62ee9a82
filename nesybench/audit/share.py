"""The share of a task's traces that satisfy its formula, before any balancing."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from nesybench.errors import InputError, Unsupported
from nesybench.tasks import Task
from nesybench.tasks.symbols import label_sampler, sample_symbols

_SAMPLED_INSTANTS = 1_000_000
_SAMPLES = 10_000


@dataclass(frozen=True)
class Share:
    """Held as a logarithm, since long traces take it below the smallest float.

    `samples` is None for an exact figure, and otherwise the size of the sample.
    """

    log: float
    samples: int | None = None

    def __float__(self) -> float:
        return float(np.exp(self.log))

    def __str__(self) -> str:
        if self.samples:
            return f"{round(float(self) * self.samples)}/{self.samples}"
        if self.log == -np.inf or float(self) >= 0.001:
            return f"{float(self):.3f}"
        exponent, fraction = divmod(round(self.log / np.log(10), 2), 1)
        return f"{10**fraction:.1f}e{exponent:.0f}"


def positive_share(task: Task) -> Share:
    """Exact, from the automaton. Sampled where that is too large, or the task draws events."""
    shortest, longest = task.length
    if task.spec.relations is None:
        with suppress(Unsupported, InputError):
            logs = label_sampler(task, True).log_probabilities[shortest:]
            return Share(float(np.logaddexp.reduce(logs) - np.log(len(logs))))
    samples = max(2, min(_SAMPLES, _SAMPLED_INSTANTS // longest))
    natural = replace(task, labels="natural", sequences=samples)
    *_, labels = sample_symbols(natural, np.random.default_rng(0))
    with np.errstate(divide="ignore"):
        return Share(float(np.log(labels.mean())), samples)
