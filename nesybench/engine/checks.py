"""What every batch of traces must satisfy, and how a GPU reports a fault without waiting."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from nesybench.errors import InputError

type Lengths = Tensor | Sequence[int] | None

_fault_flag: ContextVar[Tensor | None] = ContextVar("fault_flag", default=None)


def check_shape(traces: Tensor, lengths: Lengths, width: int) -> Tensor:
    """Check all that needs no look at the values. Returns int64 lengths on the traces' device."""
    if not isinstance(traces, Tensor) or not traces.is_floating_point():
        kind = traces.dtype if isinstance(traces, Tensor) else type(traces).__name__
        raise InputError(f"traces must be a floating-point tensor, not {kind}")
    shape = traces.shape
    if len(shape) != 3 or shape[2] != width:
        raise InputError(f"traces must have shape (batch, time, {width} atoms), not {tuple(shape)}")
    if shape[1] == 0:
        raise InputError("the traces have length 0; a trace needs at least one instant")
    if lengths is None:
        return torch.full((shape[0],), shape[1], device=traces.device)
    if not isinstance(lengths, Tensor):
        lengths = torch.as_tensor(lengths)
    if lengths.shape != shape[:1]:
        raise InputError(f"lengths must have shape ({shape[0]},), not {tuple(lengths.shape)}")
    if lengths.dtype is not torch.int64:
        if lengths.is_floating_point() or lengths.dtype is torch.bool:
            raise InputError(f"lengths must be integers, not {lengths.dtype}")
        lengths = lengths.long()
    return lengths if lengths.device == traces.device else lengths.to(traces.device)


def real_instants(traces: Tensor, lengths: Tensor) -> Tensor:
    """(B, T): true within each trace's length."""
    return torch.arange(traces.shape[1], device=traces.device) < lengths[:, None]


def clean(traces: Tensor, lengths: Tensor) -> Tensor:
    """The traces with zeros for padding, after checking their lengths and values."""
    time = traces.shape[1]
    # Only a CPU can look at the lengths without waiting. A copy costs far less than a mask.
    if traces.is_cpu and bool((lengths == time).all()):
        padded = traces.clone()
    else:
        padded = torch.where(real_instants(traces, lengths)[..., None], traces, 0.0)
    fault = (lengths.clamp(1, time) != lengths).any()
    if padded.numel():
        least, most = padded.detach().aminmax()
        fault = fault | ~((least >= 0) & (most <= 1))
    if report(fault):
        raise explain(traces, lengths)
    return padded


def explain(traces: Tensor, lengths: Tensor) -> InputError:
    """The error for a batch that is known to hold a bad length or value."""
    time = traces.shape[1]
    for index in ((lengths < 1) | (lengths > time)).nonzero()[:1, 0].tolist():
        return InputError(
            f"trace {index} has length {int(lengths[index])}; lengths must be from 1 to {time}, "
            "the size of the time axis"
        )
    outside = (traces.clamp(0, 1) != traces) & real_instants(traces, lengths)[..., None]
    index, instant, atom = outside.nonzero()[0].tolist()
    value = traces[index, instant, atom].item()
    return InputError(
        f"trace {index} holds {'NaN' if value != value else value} at instant {instant}, "
        f"atom {atom}; values must be probabilities in [0, 1]"
    )


def fault_flag() -> Tensor | None:
    """The one-element int32 tensor on which to report faults, when checks are deferred."""
    return _fault_flag.get()


def report(fault: Tensor) -> bool:
    """Whether to raise for `fault` now. While checks are deferred, it is only flagged."""
    if (flag := fault_flag()) is None:
        return bool(fault)
    flag.bitwise_or_(fault)
    return False


@contextmanager
def deferred_checks(flag: Tensor | None) -> Iterator[None]:
    """Set `flag` on a fault instead of raising, so that nothing waits for the device."""
    token = _fault_flag.set(flag)
    try:
        yield
    finally:
        _fault_flag.reset(token)
