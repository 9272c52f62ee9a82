"""Describe one step of a scan over time; the engine runs the scan and its derivative."""

from nesybench.engine.gates import (
    Wire,
    constant,
    exp,
    log,
    logaddexp,
    maximum,
    minimum,
    power,
    product,
    select,
    total,
)
from nesybench.engine.scan import BACKENDS, Scan

__all__ = [
    "BACKENDS",
    "Scan",
    "Wire",
    "constant",
    "exp",
    "log",
    "logaddexp",
    "maximum",
    "minimum",
    "power",
    "product",
    "select",
    "total",
]
