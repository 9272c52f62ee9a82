"""Checks on the corners that users give."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nesybench.errors import InputError

type Numbers = Tensor | float | Sequence[Numbers]


def as_floats(*values: Numbers) -> list[Tensor]:
    """Tensors of one floating type, float32 at least. Plain numbers follow the tensors given."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    dtype = torch.float32 if tensors else torch.get_default_dtype()
    for tensor in tensors:
        dtype = torch.promote_types(dtype, tensor.dtype)
    device = next((tensor.device for tensor in tensors if not tensor.is_cpu), None)
    try:
        return [torch.as_tensor(value, dtype=dtype, device=device) for value in values]
    except (TypeError, ValueError) as error:
        raise InputError(f"corners and instants must be arrays of numbers: {error}") from error


def check_corners(corners: Tensor) -> Tensor:
    """Refuse anything but intervals with a <= b <= c <= d, and name the first one at fault."""
    if corners.shape[-1:] != (4,):
        raise InputError(
            f"an interval's last dimension is (a, b, c, d), but the shape is {tuple(corners.shape)}"
        )
    ordered = corners[..., :-1] <= corners[..., 1:]
    if not ordered.all():
        index = tuple((~ordered).nonzero()[0, :-1].tolist())
        place = f" at index {list(index)}" if index else ""
        found = ", ".join(f"{corner:g}" for corner in corners[index].tolist())
        raise InputError(
            f"an interval's corners must be in order, a <= b <= c <= d, but got ({found}){place}"
        )
    return corners


def check_broadcast(first: torch.Size, second: torch.Size) -> None:
    sizes = zip(reversed(first), reversed(second), strict=False)
    if any(one != other and 1 not in (one, other) for one, other in sizes):
        raise InputError(f"batches of shapes {tuple(first)} and {tuple(second)} don't broadcast")
