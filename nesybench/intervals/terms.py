"""The functions and relations of the logic, with their input checked.

An interval is a tensor whose last dimension is (a, b, c, d), an `Event`, or a list of numbers.
Leading dimensions broadcast. Values are exact. Where a value is flat, its gradient is that of a
softplus of sharpness `beta`, best set to 1 / trace length; `beta=None` keeps the true gradient.
"""

import math

import torch
from torch import Tensor

from nesybench.errors import InputError
from nesybench.intervals import trapezoid
from nesybench.intervals.allen import relate
from nesybench.intervals.connectives import conjoin
from nesybench.intervals.corners import Numbers, as_floats, check_broadcast, check_corners
from nesybench.intervals.event import Event
from nesybench.intervals.trapezoid import HORIZON, Trapezoid

BETA = 1 / 15

type Interval = Event | Numbers


def membership(interval: Interval, x: Numbers, *, beta: float | None = BETA) -> Tensor:
    """The degree to which time x lies in the interval. Vertical edges give (a, d]."""
    corners, x = as_floats(_corners(interval), x)
    check_broadcast(check_corners(corners).shape[:-1], x.shape)
    if x.isnan().any():
        raise InputError("a time is NaN")
    return trapezoid.membership(Trapezoid.of(corners), x.clamp(-HORIZON, HORIZON), _checked(beta))


def Active(event: Interval, instants: int | Numbers, *, beta: float | None = BETA) -> Tensor:
    """The event happens and runs at each instant, along a new last dimension.

    `instants` lists the times, or is a trace's length T and stands for 0 .. T - 1.
    """
    if isinstance(instants, int):
        if instants < 0:
            raise InputError(f"a trace's length can't be negative, but got {instants}")
        instants = torch.arange(instants)
    corners, instants = as_floats(_corners(event), instants)
    running = membership(check_corners(corners).unsqueeze(-2), instants, beta=beta)
    if not isinstance(event, Event):
        return running
    return conjoin(running, event.happening.unsqueeze(-1), smooth=beta is not None)


def duration(interval: Interval) -> Tensor:
    """The area, ((c - b) + (d - a)) / 2. An infinite one gives the largest finite number."""
    shape = _trapezoid(interval)
    area = shape.area()
    return torch.where(shape.d - shape.a < HORIZON / 2, area, torch.finfo(area.dtype).max)


def Before(interval: Interval) -> Tensor:
    """All earlier time: 1 until a, and 0 from b."""
    return _trapezoid(interval).before().tensor()


def After(interval: Interval) -> Tensor:
    """All later time: 0 until c, and 1 from d."""
    return _trapezoid(interval).after().tensor()


def Start(interval: Interval) -> Tensor:
    """A triangle centred on the rising edge, with base max(0.1, b - a)."""
    return _trapezoid(interval).start().tensor()


def End(interval: Interval) -> Tensor:
    """A triangle centred on the falling edge, with base max(0.1, d - c)."""
    return _trapezoid(interval).end().tensor()


def contains(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """The area of min(a, b), divided by the area of b."""
    return _relate("contains", a, b, beta)


def equals(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """contains(a, b) & contains(b, a)"""
    return _relate("equals", a, b, beta)


def before(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """contains(Before(b), a)"""
    return _relate("before", a, b, beta)


def after(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """contains(After(b), a)"""
    return _relate("after", a, b, beta)


def meets(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """equals(End(a), Start(b))"""
    return _relate("meets", a, b, beta)


def starts(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """equals(Start(a), Start(b)) & before(End(a), End(b))"""
    return _relate("starts", a, b, beta)


def during(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """after(Start(a), Start(b)) & before(End(a), End(b))"""
    return _relate("during", a, b, beta)


def finishes(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """after(Start(a), Start(b)) & equals(End(a), End(b))"""
    return _relate("finishes", a, b, beta)


def overlaps(a: Interval, b: Interval, *, beta: float | None = BETA) -> Tensor:
    """before(Start(a), Start(b)) & before(Start(b), End(a)) & before(End(a), End(b))"""
    return _relate("overlaps", a, b, beta)


def _corners(interval: Interval) -> Numbers:
    return interval.corners if isinstance(interval, Event) else interval


def _trapezoid(interval: Interval) -> Trapezoid:
    return Trapezoid.of(check_corners(*as_floats(_corners(interval))))


def _relate(name: str, a: Interval, b: Interval, beta: float | None) -> Tensor:
    first, second = map(check_corners, as_floats(_corners(a), _corners(b)))
    check_broadcast(first.shape[:-1], second.shape[:-1])
    return relate(name, first, second, _checked(beta))


def _checked(beta: float | None) -> float | None:
    if beta is not None and not 0 < beta < math.inf:
        raise InputError(f"beta must be a positive number or None, not {beta}")
    return beta
