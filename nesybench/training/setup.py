"""Where and how a run computes."""

from dataclasses import dataclass

import torch

from nesybench.errors import InputError, unknown

PRECISIONS = ("float32", "bfloat16")


@dataclass(frozen=True)
class Setup:
    """`precision` is the network's; logic modules always get float32.

    `capture` allows CUDA graphs. `memory_budget` is the most bytes of activations to keep for the
    backward pass; beyond it they are recomputed. Neither changes a result.
    """

    device: str = "cpu"
    backend: str | None = None
    precision: str = "float32"
    keep_weights: bool = False
    capture: bool = True
    memory_budget: int = 2 << 30

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)

    def torch_device(self) -> torch.device:
        kind = self.device.partition(":")[0]
        if kind not in ("cpu", "cuda"):
            raise unknown("device", self.device, ("cpu", "cuda"))
        if kind == "cpu":
            return torch.device("cpu")
        if not torch.cuda.is_available():
            raise InputError("the device is cuda, but PyTorch finds no GPU; use --device cpu")
        index = torch.device(self.device).index
        return torch.device("cuda", torch.cuda.current_device() if index is None else index)
