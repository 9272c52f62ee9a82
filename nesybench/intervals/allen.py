"""Allen's relations on fuzzy intervals. Each is a product of containments."""

from collections.abc import Callable

import torch
from torch import Tensor

from nesybench.intervals.connectives import conjoin
from nesybench.intervals.trapezoid import Beta, Trapezoid, containment, known_all, stack

# Pairs (outer, inner).
type Containments = list[tuple[Trapezoid, Trapezoid]]

# Pairs evaluated at once on a CPU: few enough that the intermediate values stay in cache.
_CHUNK = 8192


def _contains(a: Trapezoid, b: Trapezoid) -> Containments:
    return [(a, b)]


def _equals(a: Trapezoid, b: Trapezoid) -> Containments:
    return [(a, b), (b, a)]


def _before(a: Trapezoid, b: Trapezoid) -> Containments:
    return [(b.before(), a)]


def _after(a: Trapezoid, b: Trapezoid) -> Containments:
    return [(b.after(), a)]


def _meets(a: Trapezoid, b: Trapezoid) -> Containments:
    return _equals(a.end(), b.start())


def _starts(a: Trapezoid, b: Trapezoid) -> Containments:
    return _equals(a.start(), b.start()) + _before(a.end(), b.end())


def _during(a: Trapezoid, b: Trapezoid) -> Containments:
    return _after(a.start(), b.start()) + _before(a.end(), b.end())


def _finishes(a: Trapezoid, b: Trapezoid) -> Containments:
    return _after(a.start(), b.start()) + _equals(a.end(), b.end())


def _overlaps(a: Trapezoid, b: Trapezoid) -> Containments:
    b_start, a_end = b.start(), a.end()
    return _before(a.start(), b_start) + _before(b_start, a_end) + _before(a_end, b.end())


DEFINITIONS: dict[str, Callable[[Trapezoid, Trapezoid], Containments]] = {
    "contains": _contains,
    "equals": _equals,
    "before": _before,
    "after": _after,
    "meets": _meets,
    "starts": _starts,
    "during": _during,
    "finishes": _finishes,
    "overlaps": _overlaps,
}


def relation_truth(name: str, a: Trapezoid, b: Trapezoid, beta: Beta) -> Tensor:
    """The truth of "a NAME b", for intervals of one shape."""
    pairs = DEFINITIONS[name](a, b)
    if beta is not None and len(pairs) == 1:
        return containment(*pairs[0], beta)
    outers, inners = zip(*pairs, strict=True)
    shares = containment(stack(outers), stack(inners), beta)
    return conjoin(*shares, smooth=beta is not None and not known_all(shares > 0))


def relate(name: str, a: Tensor, b: Tensor, beta: float | None) -> Tensor:
    """`relation_truth` on tensors of corners, which broadcast, in any number."""
    a, b = torch.broadcast_tensors(a, b)
    if not a.is_cpu or a.numel() <= 4 * _CHUNK:
        return relation_truth(name, Trapezoid.of(a), Trapezoid.of(b), beta)
    chunks = zip(a.reshape(-1, 4).split(_CHUNK), b.reshape(-1, 4).split(_CHUNK), strict=True)
    return torch.cat([relate(name, *chunk, beta) for chunk in chunks]).reshape(a.shape[:-1])
