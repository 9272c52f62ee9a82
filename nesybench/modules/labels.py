"""Checked labels, for a module with a loss of its own."""

import torch
from torch import Tensor

from nesybench.engine.checks import report
from nesybench.engine.loss import check_labels
from nesybench.errors import InputError


def label_weights(labels: Tensor, traces: Tensor) -> Tensor:
    """(B, 2): 1 - label and label, in the traces' dtype and on their device."""
    labels = check_labels(labels, traces.shape[:1], traces)
    weights = torch.stack([1 - labels, labels], dim=1)
    if report(~(weights >= 0).all()):
        raise InputError("labels must be from 0 to 1")
    return weights
