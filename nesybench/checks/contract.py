"""The module contract, one function a clause. Each raises `Broken` if a case breaks it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nesybench.checks.cases import Case
from nesybench.checks.subject import Subject

# Loose enough for a module that computes in float32 inside.
_TOLERANCE = 1e-5
_SINGLE_TOLERANCE = 1e-3
_STEPS = (1e-6, 1e-8, 1e-4)


class Broken(Exception):
    """What went wrong, and on which input if the check changed the one that it was given."""

    def __init__(self, problem: str, case: Case | None = None) -> None:
        super().__init__(problem)
        self.case = case


def shape(subject: Subject, case: Case) -> None:
    """one value for each trace"""
    value = subject.value(case, torch.float32)
    if not isinstance(value, Tensor):
        raise Broken(f"forward returned a {type(value).__name__}, not a tensor")
    if value.shape != case.lengths.shape:
        raise Broken(f"the value has shape {tuple(value.shape)}, not {tuple(case.lengths.shape)}")


def determinism(subject: Subject, case: Case) -> None:
    """the same torch seed gives the same values, and evaluation draws no random numbers"""
    first, second = (
        subject.build(case.spec).train()(case.traces.float(), case.lengths) for _ in range(2)
    )
    _expect(second, first, "built and called twice under one seed, it gave {} and {}", 0)
    first, second = subject.value(case), subject.value(case)
    _expect(second, first, "called twice in eval mode, it gave {} and {}", 0)


def dtype(subject: Subject, case: Case) -> None:
    """float32 and float64 come back as they went in, and agree"""
    values = {kind: subject.value(case, kind) for kind in (torch.float32, torch.float64)}
    for kind, value in values.items():
        if value.dtype != kind:
            raise Broken(f"{kind} traces gave a {value.dtype} value")
    single, double = values.values()
    _expect(single, double, "float32 gives {} and float64 gives {}", _SINGLE_TOLERANCE)


def value_range(subject: Subject, case: Case) -> None:
    """values lie in [0, 1]"""
    for tried in (case, case.rounded()):
        value = subject.value(tried, torch.float32)
        if not ((value >= 0) & (value <= 1)).all():
            raise Broken(f"the value is {_show(value, 9)}", tried)


def padding(subject: Subject, case: Case) -> None:
    """whatever lies past a trace's length is ignored, NaN included, and gets no gradient"""
    for row, length in enumerate(case.lengths.tolist()):
        member = case.members([row])
        bare = subject.value(member.cut(length))
        for filler in (1.0, math.nan):
            tail = torch.full_like(member.traces[:, :1], filler)
            padded = replace(member, traces=torch.cat([member.traces[:, :length], tail], 1))
            message = f"the value is {{}} when padded with {filler}, and {{}} with no padding"
            _expect(subject.value(padded), bare, message, case=padded)
    leaked = subject.gradient(case)[~case.real]
    if (leaked.abs() > 0).any():
        raise Broken(f"the padding gets a gradient of {leaked.abs().max():.4g}")


def independence(subject: Subject, case: Case) -> None:
    """a trace has the same value in any batch"""
    alone = torch.cat([subject.value(case.members([row])) for row in range(len(case.lengths))])
    _expect(subject.value(case), alone, "the batch gives {}, and its traces one by one give {}")


def gradient_present(subject: Subject, case: Case) -> None:
    """a gradient reaches the traces"""
    if (subject.gradient(case) == 0).all():
        raise Broken("the gradient is missing or zero, here and on every other case")


def gradient_finite(subject: Subject, case: Case) -> None:
    """gradients are finite, also at 0 and 1, where a confident network puts its outputs"""
    for tried in (case, case.rounded()):
        gradient = subject.gradient(tried, torch.float32)
        bad = (~gradient.isfinite() & tried.real[..., None]).nonzero().tolist()
        if bad:
            raise Broken(f"{_derivative(tried, bad[0])} is {gradient[tuple(bad[0])]}", tried)


def gradient_right(subject: Subject, case: Case) -> None:
    """gradients equal finite differences"""
    gradient = subject.gradient(case).where(case.real[..., None], 0)

    def mismatch(direction: Tensor) -> float | None:
        claimed = float((gradient * direction).sum())
        # A kink near the point spoils a long step, and float32 inside the module a short one.
        slopes = []
        for step in _STEPS:
            ahead, behind = (
                subject.value(replace(case, traces=case.traces + signed * direction)).sum()
                for signed in (step, -step)
            )
            slopes.append(float(ahead - behind) / (2 * step))
            if math.isclose(slopes[-1], claimed, rel_tol=1e-3, abs_tol=1e-6):
                return None
        return slopes[0]

    generator = torch.Generator().manual_seed(0)
    direction = torch.rand(case.traces.shape, generator=generator, dtype=torch.float64) - 0.5
    # One random direction tests every entry at once. Only a failure needs them one by one.
    if mismatch(direction * case.real[..., None]) is None:
        return
    for entry in case.real[..., None].expand_as(gradient).nonzero().tolist():
        direction.zero_()[tuple(entry)] = 1
        if (slope := mismatch(direction)) is not None:
            raise Broken(
                f"{_derivative(case, entry)} is {gradient[tuple(entry)]:.4g} by autograd, "
                f"and {slope:.4g} by finite differences"
            )


def boolean(subject: Subject, case: Case) -> None:
    """on 0/1 traces the value is the formula's truth"""
    for row, length in enumerate(case.lengths.tolist()):
        trace = case.members([row]).cut(length).rounded()
        truth = case.spec.satisfied(trace.traces.bool().numpy(), trace.lengths.numpy())
        message = "the value is {}, and the formula's truth is {}"
        _expect(subject.value(trace), torch.tensor(truth), message, case=trace)


def log_value(subject: Subject, case: Case) -> None:
    """`log_value` is the value's logarithm"""
    logs = subject.module(case.spec).log_value(case.traces.clone(), case.lengths)
    _expect(logs.exp(), subject.value(case), "exp(log_value) is {}, and the value is {}")


def loss(subject: Subject, case: Case) -> None:
    """the loss is one finite number with a finite gradient, for either label"""
    module = subject.module(case.spec, torch.float32)
    for parity in (0, 1):
        labels = ((torch.arange(len(case.lengths)) + parity) % 2).float()
        traces = case.traces.float().requires_grad_()
        cost = module.loss(traces, case.lengths, labels)
        if cost.ndim != 0:
            raise Broken(f"the loss has shape {tuple(cost.shape)}, and should be a scalar")
        if not cost.isfinite():
            raise Broken(f"the loss for labels {_show(labels)} is {cost.item()}")
        if cost.requires_grad:
            inputs = [traces, *(p for p in module.parameters() if p.requires_grad)]
            gradients = torch.autograd.grad(cost, inputs, materialize_grads=True)
            if not all(gradient.isfinite().all() for gradient in gradients):
                raise Broken(f"the loss for labels {_show(labels)} has a non-finite gradient")
        elif subject.gradient(case).any():
            raise Broken("the value has a gradient, but the loss is detached from the traces")


@dataclass(frozen=True)
class Check:
    name: str
    test: Callable[[Subject, Case], None]
    # If one of these fails, this check would only repeat the news.
    needs: tuple[str, ...] = ("shape", "determinism")
    # True if one passing case is enough.
    somewhere: bool = False


_DIFFERENTIABLE = ("shape", "determinism", "gradient-present", "gradient-finite")

CHECKS = (
    Check("shape", shape, needs=()),
    Check("determinism", determinism, needs=("shape",)),
    Check("dtype", dtype),
    Check("range", value_range),
    Check("padding", padding),
    Check("independence", independence),
    Check("gradient-present", gradient_present, somewhere=True),
    Check("gradient-finite", gradient_finite),
    Check("gradient-right", gradient_right, needs=(*_DIFFERENTIABLE, "dtype")),
    Check("boolean", boolean),
    Check("log-value", log_value, needs=("shape", "determinism", "range")),
    Check("loss", loss, needs=(*_DIFFERENTIABLE, "range", "dtype")),
)


def _expect(
    got: Tensor,
    wanted: Tensor,
    message: str,
    tolerance: float = _TOLERANCE,
    case: Case | None = None,
) -> None:
    if got.shape != wanted.shape or not torch.allclose(
        got.double(), wanted.double(), rtol=0, atol=tolerance, equal_nan=True
    ):
        raise Broken(message.format(_show(got), _show(wanted)), case)


def _show(values: Tensor, digits: int = 6) -> str:
    texts = [f"{value:.{digits}g}" for value in values.flatten().tolist()]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _derivative(case: Case, entry: list[int]) -> str:
    row, instant, column = entry
    return f"the derivative by {case.spec.class_atoms[column]} at instant {instant} of trace {row}"
