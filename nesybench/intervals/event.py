"""Trainable events."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from nesybench.errors import InputError
from nesybench.intervals.corners import Numbers, as_floats, check_corners

# Softplus and the sigmoid never reach their bounds, so a value given on one starts this far off.
_MARGIN = 1e-6


class Event(nn.Module):
    """One event, or a batch of them: trainable corners, and a degree of happening.

    The corners are a first one plus softplus increments, so that they stay in order. Infinite
    corners stay infinite. An event is certain unless `happening` is given, which is then trained
    from that value. Freeze an event with `requires_grad_(False)`.
    """

    infinite: Tensor

    def __init__(self, corners: Numbers, happening: Numbers | None = None) -> None:
        super().__init__()
        start = check_corners(as_floats(corners)[0].detach())
        self.register_buffer("infinite", torch.where(start.isinf(), start, 0))
        finite = _without_infinities(start)
        gaps = finite.diff().clamp_min(_MARGIN)
        self.first = nn.Parameter(finite[..., :1].clone())
        self.increments = nn.Parameter(gaps + torch.log(-torch.expm1(-gaps)))
        self.logit = None if happening is None else nn.Parameter(_logit(happening, start))

    @property
    def corners(self) -> Tensor:
        """The interval, shaped (..., 4)."""
        # Summed apart from the first corner, so that rounding can't put them out of order.
        offsets = nn.functional.pad(softplus(self.increments).cumsum(-1), (1, 0))
        return self.first + offsets + self.infinite

    @property
    def happening(self) -> Tensor:
        """The degree to which the event takes place at all, shaped (...)."""
        if self.logit is None:
            return self.first.new_ones(self.first.shape[:-1])
        return torch.sigmoid(self.logit)

    def forward(self) -> Tensor:
        return self.corners

    def extra_repr(self) -> str:
        if self.first.dim() > 1:
            return f"shape={tuple(self.first.shape[:-1])}"
        corners = ", ".join(f"{corner:.4g}" for corner in self.corners.tolist())
        return f"[{corners}], happening={self.happening.item():.4g}"


def _without_infinities(corners: Tensor) -> Tensor:
    """Move each infinite corner on to the nearest finite one."""
    lowest = torch.where(corners.isfinite(), corners, torch.inf).amin(-1, keepdim=True)
    lowest = lowest.nan_to_num(posinf=0)
    return torch.where(corners.isfinite(), corners, lowest).cummax(-1).values


def _logit(happening: Numbers, corners: Tensor) -> Tensor:
    degree = as_floats(happening, corners)[0].detach().to(corners)
    if not ((degree >= 0) & (degree <= 1)).all():
        raise InputError(f"a degree of happening lies in [0, 1], but got {happening}")
    if degree.dim() and degree.shape != corners.shape[:-1]:
        raise InputError(
            f"give one degree of happening, or one per event, shaped {tuple(corners.shape[:-1])}"
        )
    return torch.logit(degree, _MARGIN).expand(corners.shape[:-1]).clone()
