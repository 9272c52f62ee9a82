"""The CNN's block: a 5x5 convolution, ReLU and 2x2 max-pooling.

Three quarters of a convolution's outputs lose their pool, and more fall to the ReLU. The kernels
keep only which output won, and the backward pass visits the winners alone.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

_KERNELS = ("cpu", "cuda") if find_spec("triton") else ("cpu",)


class ConvBlock(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, kernel_size=5)

    def forward(self, images: Tensor) -> Tensor:
        if images.dtype is torch.float32 and images.device.type in _KERNELS:
            kernels = import_module(f"nesybench.training.convolution_{images.device.type}")
            if kernels.fits(images, self.weight):
                pooled: Tensor = _Fused.apply(kernels, images, self.weight, self.bias)
                return pooled
        # ReLU commutes with max, and after the pool it has a quarter of the work.
        maps = super().forward(images.contiguous(memory_format=torch.channels_last))
        return nn.functional.max_pool2d(maps, 2).relu()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        count, _, height, width = images.shape
        shape = (count, (height - 4) // 2, (width - 4) // 2, len(weight))
        # A winner is a corner of its 2x2 window, 0 to 3, or 4 where the ReLU gave zero.
        pooled, winners = images.new_empty(shape), images.new_empty(shape, dtype=torch.uint8)
        kernels.forward(images.detach(), weight.detach(), bias.detach(), pooled, winners)
        ctx.kernels = kernels
        ctx.save_for_backward(images, weight, winners)
        return pooled.permute(0, 3, 1, 2)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        images, weight, winners = (saved.detach() for saved in ctx.saved_tensors)
        gradient = gradient.permute(0, 2, 3, 1).contiguous()
        return None, *ctx.kernels.backward(images, weight, winners, gradient)
