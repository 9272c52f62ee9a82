"""The geometry of fuzzy intervals: exact values, and smoothed gradients on their flat pieces.

Nothing here checks its input or waits for the device. `terms` holds the checked, public forms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

# Stands in for infinity, so that no formula meets inf - inf. It is exact in float32.
HORIZON = 2.0**100
# Narrower than this counts as zero, so that the gradient of a quotient can't overflow.
NEGLIGIBLE = 2.0**-64
SHORTEST_EDGE = 0.1

# The sharpness of the smoothed gradients. None keeps the true gradient, which is 0 on a flat piece.
type Beta = float | Tensor | None


class Trapezoid(NamedTuple):
    """Membership rises from a to b, is 1 up to c and falls to 0 at d."""

    a: Tensor
    b: Tensor
    c: Tensor
    d: Tensor

    @classmethod
    def of(cls, corners: Tensor) -> Trapezoid:
        """Split a tensor whose last dimension is (a, b, c, d)."""
        return cls(*corners.clamp(-HORIZON, HORIZON).unbind(-1))

    def tensor(self) -> Tensor:
        """The inverse of `of`."""
        corners = torch.stack(self, -1)
        return torch.where(corners.abs() < HORIZON, corners, corners.detach() * torch.inf)

    def area(self) -> Tensor:
        return ((self.c - self.b) + (self.d - self.a)) / 2

    def before(self) -> Trapezoid:
        far = torch.full_like(self.a, -HORIZON)
        return Trapezoid(far, far, self.a, self.b)

    def after(self) -> Trapezoid:
        far = torch.full_like(self.d, HORIZON)
        return Trapezoid(self.c, self.d, far, far)

    def start(self) -> Trapezoid:
        return _triangle(self.a, self.b)

    def end(self) -> Trapezoid:
        return _triangle(self.c, self.d)


def stack(intervals: Sequence[Trapezoid]) -> Trapezoid:
    """Join intervals of one shape along a new first dimension."""
    return Trapezoid(*map(torch.stack, zip(*intervals, strict=True)))


def membership(interval: Trapezoid, x: Tensor, beta: Beta) -> Tensor:
    """The height at x. With vertical edges, a is outside the interval and d is inside."""
    a, b, c, d = interval
    rising = x - b < 0
    depth = torch.where(rising, x - a, d - x)
    off_top = torch.maximum(b - x, x - c)
    full = (off_top <= 0) & (x > a)
    outside = (depth <= 0) | (x <= a)
    flat = full.to(depth.dtype)
    if beta is not None and depth.requires_grad:
        flat = flat + _pull(
            torch.where(full, off_top, torch.minimum(x - a, d - x)), 1 - 2 * flat, beta
        )
        if known_all(full | outside):
            return flat
    return torch.where(full | outside, flat, _crossing(depth, -off_top))


def containment(outer: Trapezoid, inner: Trapezoid, beta: Beta) -> Tensor:
    """The share of `inner`'s area that lies under `outer`, in closed form.

    Cut both at one height: the common length is inner's, less what sticks out on each side. All
    three are linear in the height, so integrate them up to the height at which the two part.
    """
    # The overlap of the two edges that face each other, at height 0 and at height 1.
    if_left, if_right = outer.c - inner.b, inner.c - outer.b
    foot = torch.where(if_left < if_right, outer.d - inner.a, inner.d - outer.a)
    left_foot, left_top = outer.a - inner.a, outer.b - inner.b
    right_foot, right_top = inner.d - outer.d, inner.c - outer.c

    inside = torch.stack([left_foot, left_top, right_foot, right_top]).detach().amax(0) <= 0
    is_flat = inside | (foot <= 0)
    flat = inside.to(foot.dtype)
    if beta is not None and foot.requires_grad:
        # An infinite side is cut at inner's corner, and that cut is held constant.
        left = torch.where(outer.a > -HORIZON, left_foot, inner.a.detach() - inner.a)
        right = torch.where(outer.d < HORIZON, right_foot, inner.d - inner.d.detach())
        flat = flat + _pull(torch.where(inside, left + right, foot), 1 - 1.5 * flat, beta)
        if known_all(is_flat):
            return flat

    top = torch.minimum(if_left, if_right)
    height = torch.where(top >= 0, 1, _crossing(foot, top))
    base, plateau = inner.d - inner.a, inner.c - inner.b
    common = (
        (base + base.lerp(plateau, height))
        - _twice_mean_excess(left_foot, left_foot.lerp(left_top, height))
        - _twice_mean_excess(right_foot, right_foot.lerp(right_top, height))
    ).clamp_min(0)  # far apart it is hugely negative, and its quotient's gradient would overflow
    # An interval of no area is the limit of ever shorter ones: outer's height at that point.
    point = base <= NEGLIGIBLE
    share = torch.where(point, 1, common / torch.where(point, 1, base + plateau))
    return torch.where(is_flat, flat, (height * share).clamp(0, 1))


def known_all(mask: Tensor) -> bool:
    """Whether it holds everywhere, as far as one can tell without waiting for a device.

    A small knowledge base spends its time on dispatch, so it pays to skip unneeded branches.
    """
    return mask.is_cpu and bool(mask.all())


def _triangle(first: Tensor, second: Tensor) -> Trapezoid:
    centre = first.lerp(second, 0.5)
    half = (second - first).clamp_min(SHORTEST_EDGE) / 2
    return Trapezoid(centre - half, centre, centre, centre + half)


def _crossing(foot: Tensor, top: Tensor) -> Tensor:
    """The height in [0, 1] at which a falling line, `foot` at 0 and `top` at 1, reaches zero."""
    above = foot.clamp_min(0)
    return above / (above - top.clamp_max(0)).clamp_min(NEGLIGIBLE)


def _twice_mean_excess(first: Tensor, second: Tensor) -> Tensor:
    """Twice the mean of max(0, line), for the line from `first` to `second`."""
    positive = first.clamp_min(0) + second.clamp_min(0)
    # Not abs(), whose zero derivative at 0 is wrong here for an edge that ends level with another.
    spread = positive + (positive - (first + second))
    return positive * (positive / spread.clamp_min(NEGLIGIBLE))


def _pull(z: Tensor, weight: Tensor, beta: float | Tensor) -> Tensor:
    """Zero, with the gradient of `weight * softplus(beta * z) / beta`."""
    constant = z.detach()
    return (z - constant) * (weight * torch.sigmoid(beta * constant))
