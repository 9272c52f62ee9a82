"""The baseline for logic time: Algorithm 1 of the DiffLTLf paper, in eager PyTorch.

Andreoni et al., "Time to Reason", arXiv 2608.16443, Section 5.3. Each subformula is one tensor
over the whole batch and every instant. F and G are cumulative operations, and only U, W, R and M
loop over time. It is meant to be hard to beat: time is reversed once and not once per operator,
unused atoms are dropped first, and a repeated subformula is evaluated once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce

import torch
from torch import Tensor

from nesybench import Spec, logic
from nesybench.logic import Formula


@dataclass(frozen=True)
class Semantics:
    """A t-norm, its conorm, and each of them accumulated along the first axis."""

    conjoin: Callable[[Tensor, Tensor], Tensor]
    disjoin: Callable[[Tensor, Tensor], Tensor]
    always: Callable[[Tensor], Tensor]
    eventually: Callable[[Tensor], Tensor]


SEMANTICS = {
    "product": Semantics(
        torch.mul,
        lambda a, b: a + b - a * b,
        lambda v: v.cumprod(0),
        lambda v: 1 - (1 - v).cumprod(0),
    ),
    "godel": Semantics(
        torch.minimum,
        torch.maximum,
        lambda v: v.cummin(0).values,
        lambda v: v.cummax(0).values,
    ),
    "lukasiewicz": Semantics(
        lambda a, b: (a + b - 1).clamp(min=0),
        lambda a, b: (a + b).clamp(max=1),
        lambda v: (1 - (1 - v).cumsum(0)).clamp(min=0),
        lambda v: v.cumsum(0).clamp(max=1),
    ),
}


class Algorithm1(torch.nn.Module):
    """Takes the same arguments as a logic module, and checks none of them."""

    columns: Tensor

    def __init__(self, spec: Spec, semantics: str = "product") -> None:
        super().__init__()
        self.spec = spec
        self.semantics = SEMANTICS[semantics]
        self.used = logic.atoms_of(spec.formula)
        columns = [spec.atoms.index(atom) for atom in self.used]
        self.register_buffer("columns", torch.tensor(columns, dtype=torch.long))

    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        conjoin, disjoin = self.semantics.conjoin, self.semantics.disjoin
        # Every value below is (T, B), with the last instant first.
        planes = traces.permute(2, 1, 0).index_select(0, self.columns).flip(1)
        atoms = dict(zip(self.used, planes.unbind(), strict=True))
        padding = (
            torch.arange(traces.shape[1] - 1, -1, -1, device=traces.device)[:, None] >= lengths
        )

        def filled(formula: Formula, end: float) -> Tensor:
            return value(formula).masked_fill(padding, end)

        def shifted(formula: Formula, end: float) -> Tensor:
            return torch.nn.functional.pad(filled(formula, end)[:-1], (0, 0, 1, 0), value=end)

        def looped(left: Formula, right: Formula, end: float, until: bool) -> Tensor:
            outer, inner = (disjoin, conjoin) if until else (conjoin, disjoin)
            later = traces.new_full(lengths.shape, end)
            values = []
            for a, b in zip(filled(left, end).unbind(), filled(right, end).unbind(), strict=True):
                later = outer(b, inner(a, later))
                values.append(later)
            return torch.stack(values)

        @cache
        def value(formula: Formula) -> Tensor:
            match formula:
                case logic.Atom(name):
                    return atoms[name]
                case logic.Constant(truth):
                    return traces.new_full(padding.shape, float(truth))
                case logic.Last():
                    return 1 - shifted(logic.Constant(True), 0)
                case logic.Not(a):
                    return 1 - value(a)
                case logic.And(operands):
                    return reduce(conjoin, map(value, operands))
                case logic.Or(operands):
                    return reduce(disjoin, map(value, operands))
                case logic.Implies(a, b):
                    return disjoin(value(logic.Not(a)), value(b))
                case logic.Iff(a, b):
                    return conjoin(value(logic.Implies(a, b)), value(logic.Implies(b, a)))
                case logic.Next(a):
                    return shifted(a, 0)
                case logic.WeakNext(a):
                    return shifted(a, 1)
                case logic.Eventually(a):
                    return self.semantics.eventually(filled(a, 0))
                case logic.Always(a):
                    return self.semantics.always(filled(a, 1))
                case logic.Until(a, b):
                    return looped(a, b, 0, until=True)
                case logic.WeakUntil(a, b):
                    return looped(a, b, 1, until=True)
                case logic.StrongRelease(a, b):
                    return looped(a, b, 0, until=False)
                case logic.Release(a, b):
                    return looped(a, b, 1, until=False)
            raise TypeError(f"not a formula: {formula!r}")

        result = value(self.spec.formula)[-1]
        value.cache_clear()  # the closures form a cycle, which would keep every tensor alive
        return result

    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        values = self(traces, lengths).clamp(0, 1)
        return torch.nn.functional.binary_cross_entropy(values, labels.to(values.dtype))
