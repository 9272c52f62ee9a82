"""Fuzzy connectives and quantifiers over tensors of truths in [0, 1]."""

import math

import torch
from torch import Tensor

from nesybench.errors import InputError

# What a truth of exactly 0 counts as in a gradient, and in the paper's loss.
FLOOR = 1e-4

type Truth = Tensor | float
type Dimensions = int | list[int] | tuple[int, ...] | None


def negate(truth: Truth) -> Tensor:
    """Not: 1 - u."""
    return 1 - torch.as_tensor(truth)


def conjoin(*truths: Truth, smooth: bool = True) -> Tensor:
    """And: the product.

    Two factors of 0 would silence each other's gradient for good, so unless `smooth` is off the
    gradient treats each 0 as `FLOOR`. The value is the plain product either way.
    """
    factors = [torch.as_tensor(truth) for truth in truths] or [torch.ones(())]
    if len(factors) == 1 or not (smooth and any(factor.requires_grad for factor in factors)):
        return _product(factors)
    exact = _product([factor.detach() for factor in factors])
    return _with_gradient_of(exact, _product([_lift(factor) for factor in factors]))


def disjoin(*truths: Truth, smooth: bool = True) -> Tensor:
    """Or: u + v - uv."""
    return negate(conjoin(*map(negate, truths), smooth=smooth))


def imply(premise: Truth, conclusion: Truth, *, smooth: bool = True) -> Tensor:
    """Implies: 1 - u + uv."""
    return negate(conjoin(premise, negate(conclusion), smooth=smooth))


def approx(first: Tensor | float, second: Tensor | float) -> Tensor:
    """Smooth equality of two numbers: exp(-|u - v|)."""
    return torch.exp(-torch.as_tensor(first - second).abs())


def exists(
    truths: Tensor, dim: Dimensions = None, *, where: Tensor | None = None, p: float = 2.0
) -> Tensor:
    """The p-mean of the truths along `dim` (by default all), and their maximum for `p=math.inf`.

    `where` gives each member's degree of belonging to the domain: a mask of real instants, say, or
    the events' degrees of happening. What it excludes is never read. An empty domain gives 0.
    """
    if not p >= 1:
        raise InputError(f"a quantifier's p must be at least 1, not {p}")
    weights = torch.ones_like(truths) if where is None else where.to(truths)
    truths, weights = torch.broadcast_tensors(truths, weights)
    if truths.numel() == 0:
        return truths.sum(dim)
    truths = torch.where(weights > 0, truths, 0)
    exact = _power_mean(truths.detach(), weights.detach(), dim, p)
    if not (truths.requires_grad or weights.requires_grad):
        return exact
    # A mean of zeros has no gradient, and just then an event needs to be told where to move.
    stuck = truths.detach().sum(dim, keepdim=True) == 0
    lifted = torch.where(stuck & (weights > 0), _lift(truths), truths)
    return _with_gradient_of(exact, _power_mean(lifted, weights, dim, p))


def forall(
    truths: Tensor, dim: Dimensions = None, *, where: Tensor | None = None, p: float = 2.0
) -> Tensor:
    """The dual of `exists`: 1 less the p-mean of the errors. An empty domain gives 1."""
    return negate(exists(negate(truths), dim, where=where, p=p))


def _power_mean(truths: Tensor, weights: Tensor, dim: Dimensions, p: float) -> Tensor:
    axes = () if dim is None else dim
    if p == math.inf:
        return (truths * weights).amax(axes)
    # Scaled by the largest, so that high powers of small truths don't underflow.
    scale = truths.detach().amax(axes, keepdim=True).clamp_min(torch.finfo(truths.dtype).tiny)
    # A domain that weighs less than one member in all is partly empty.
    mean = (weights * (truths / scale) ** p).sum(dim) / weights.sum(dim).clamp_min(1)
    root = torch.where(mean > 0, mean, 1) ** (1 / p)
    return torch.where(mean > 0, root, 0) * scale.reshape(mean.shape)


def _product(factors: list[Tensor]) -> Tensor:
    return math.prod(factors[1:], start=factors[0])


def _lift(truth: Tensor) -> Tensor:
    return truth.add(truth == 0, alpha=FLOOR) if truth.is_floating_point() else truth


def _with_gradient_of(value: Tensor, surrogate: Tensor) -> Tensor:
    return value + (surrogate - surrogate.detach())
