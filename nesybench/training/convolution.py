"""The CNN's block: a 5x5 convolution, ReLU and 2x2 max-pooling.

Three quarters of a convolution's outputs lose their pool, and more fall to the ReLU. The kernels
keep only which output won, and the backward pass visits the winners alone.
"""

import warnings
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

_MOST_CUDA_CHANNELS = 4  # with more, a convolution is bound by arithmetic, and goes to cuDNN


class ConvBlock(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, kernel_size=5)

    def forward(self, images: Tensor) -> Tensor:
        kernels = (
            _cuda_kernels(images.device, images.shape[1:]) if images.is_cuda else _cpu_kernels()
        )
        if kernels and images.dtype is torch.float32 and kernels.fits(images, self.weight):
            pooled: Tensor = _Fused.apply(kernels, images, self.weight, self.bias)
            return pooled
        # ReLU commutes with max, and after the pool it has a quarter of the work.
        maps = super().forward(images.contiguous(memory_format=torch.channels_last))
        return nn.functional.max_pool2d(maps, 2).relu()


@cache
def _cpu_kernels() -> Any:
    return import_module("nesybench.training.convolution_cpu")


@cache
def _cuda_kernels(device: torch.device, shape: torch.Size) -> Any:
    """The module with the kernels, once they have been tried on this image shape, or None."""
    if shape[0] > _MOST_CUDA_CHANNELS:
        return None
    try:
        kernels = import_module("nesybench.training.convolution_cuda")
        try_out(kernels, device, shape)
    except Exception as error:
        warnings.warn(f"using PyTorch's convolution, as Triton's failed: {error}", stacklevel=2)
        return None
    return kernels


def try_out(kernels: Any, device: torch.device, shape: tuple[int, ...]) -> None:
    """Raise unless the kernels compile and agree with PyTorch. Small integers make that exact."""
    generator = torch.Generator().manual_seed(0)
    sizes = (2, *shape), (32, shape[0], 5, 5), (32,)
    images, weight, bias = (torch.randint(-9, 9, s, generator=generator).float() for s in sizes)
    given = images.to(device), weight.to(device), bias.to(device)
    with torch.enable_grad():
        wanted = [t.requires_grad_() for t in (weight, bias, *given[1:])]
        expected = nn.functional.max_pool2d(nn.functional.conv2d(images, weight, bias), 2).relu()
        found = _Fused.apply(kernels, *given)
        slopes = torch.autograd.grad(expected.sum(), wanted[:2])
        found_slopes = torch.autograd.grad(found.sum(), wanted[2:])
    torch.testing.assert_close((found, *found_slopes), (expected, *slopes), check_device=False)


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
