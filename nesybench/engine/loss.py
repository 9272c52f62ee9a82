"""The benchmark's loss. A back end may fuse it into a scan, and must then give the same result."""

import torch
from torch import Tensor, nn

from nesybench.engine.checks import report
from nesybench.errors import InputError


def check_labels(labels: Tensor, shape: tuple[int, ...], like: Tensor) -> Tensor:
    """The labels in `like`'s dtype and on its device, for values of this shape."""
    ready = type(labels) is Tensor and labels.dtype is like.dtype and labels.is_cpu and like.is_cpu
    targets = labels if ready else torch.as_tensor(labels, dtype=like.dtype, device=like.device)
    if targets.shape != shape:
        raise InputError(
            f"the module's values have shape {tuple(shape)}, "
            f"and the labels {tuple(targets.shape)}; both must be (batch,)"
        )
    return targets


def cross_entropy(values: Tensor, labels: Tensor) -> Tensor:
    """Mean binary cross-entropy of (B,) values, clamped to [0, 1] only.

    A tighter clamp would zero the gradient of long sequences, whose values are tiny.
    """
    given = check_labels(labels, values.shape, values)
    targets = given.clamp(0, 1)
    if report((values.isnan() | (targets != given)).any()):
        for label in given[targets != given][:1].tolist():
            raise InputError(f"labels must be from 0 to 1, not {label}")
        raise FloatingPointError("the module returned NaN")
    # Not `clamp`: whether that passes a gradient at exactly 0 or 1 depends on torch's version.
    bounded = values.masked_fill(values < 0, 0).masked_fill(values > 1, 1)
    # A NaN that was only flagged must not reach torch, whose check would end the GPU's context.
    return nn.functional.binary_cross_entropy(bounded.nan_to_num(0.5), targets.nan_to_num(0.5))
