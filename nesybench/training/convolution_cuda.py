"""Triton kernels for the first `ConvBlock`, whose convolution is bound by memory traffic.

They never write the convolution's output. The second block is arithmetic, and goes to cuDNN.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 64
_MOST_PARTIAL_SUMS = 1024


def fits(images: Tensor, weight: Tensor) -> bool:
    return len(weight) == 32 and not images.requires_grad


def forward(images: Tensor, weight: Tensor, bias: Tensor, pooled: Tensor, winners: Tensor) -> None:
    windows = pooled.shape[:3].numel()
    _forward[(triton.cdiv(windows, _BLOCK),)](
        images.contiguous(),
        weight,
        bias,
        pooled,
        winners,
        windows,
        *images.shape[1:],
        _BLOCK,
        enable_fp_fusion=False,
    )


def backward(
    images: Tensor, weight: Tensor, winners: Tensor, gradient: Tensor
) -> tuple[None, Tensor, Tensor]:
    windows, taps = winners.shape[:3].numel(), weight[0].numel()
    # The bias is one more tap. Partial sums are added afterwards, since atomics have no set order.
    grid = (min(triton.cdiv(windows, _BLOCK), _MOST_PARTIAL_SUMS), triton.cdiv(taps + 1, 32))
    partial = gradient.new_empty(grid[0], 32 * grid[1], 32)
    _backward[grid](
        images.contiguous(),
        winners,
        gradient,
        partial,
        windows,
        *images.shape[1:],
        _BLOCK,
        enable_fp_fusion=False,
    )
    total = torch.sum(partial, dim=0)
    return None, total[:taps].t().contiguous().view(weight.shape), total[taps]


@triton.jit
def _patches(
    images: tl.tensor,
    window: tl.tensor,
    tap: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
) -> tl.tensor:
    """(windows, taps): pointers to the pixels under each window's first corner."""
    rows: tl.constexpr = (H - 4) // 2
    columns: tl.constexpr = (W - 4) // 2
    image = (window // (rows * columns)).to(tl.int64)
    start = image * (C * H * W) + window // columns % rows * 2 * W + window % columns * 2
    return images + start[:, None] + (tap // 25 * H * W + tap % 25 // 5 * W + tap % 5)[None, :]


@triton.jit(do_not_specialize=["windows"])
def _forward(
    images: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    pooled: tl.tensor,
    winners: tl.tensor,
    windows: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    window, channel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, 32)
    inside = (window < windows)[:, None]
    best = tl.full((BLOCK, 32), float("-inf"), tl.float32)
    won = tl.zeros((BLOCK, 32), tl.int32)
    for corner in tl.static_range(4):
        value = tl.zeros((BLOCK, 32), tl.float32)
        for first in tl.static_range(0, 25 * C, 32):
            tap = first + tl.arange(0, 32)
            at = _patches(images, window, tap, C, H, W) + (corner // 2 * W + corner % 2)
            patch = tl.load(at, inside & (tap < 25 * C)[None, :], other=0.0)
            at = weight + tap[:, None] + channel[None, :] * (25 * C)
            filters = tl.load(at, (tap < 25 * C)[:, None], other=0.0)
            value += tl.dot(patch, filters, input_precision="tf32x3")
        won = tl.where(value > best, corner, won)
        best = tl.maximum(best, value, propagate_nan=tl.PropagateNan.ALL)
    best += tl.load(bias + channel)[None, :]
    out = window.to(tl.int64)[:, None] * 32 + channel[None, :]
    tl.store(pooled + out, tl.where(best <= 0, 0.0, best), inside)
    tl.store(winners + out, tl.where(best <= 0, 4, won).to(tl.uint8), inside)


@triton.jit(do_not_specialize=["windows"])
def _backward(
    images: tl.tensor,
    winners: tl.tensor,
    gradient: tl.tensor,
    partial: tl.tensor,
    windows: tl.tensor,
    C: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    tap, channel = tl.program_id(1) * 32 + tl.arange(0, 32), tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    first = tl.program_id(0) * BLOCK
    while first < windows:
        window = first + tl.arange(0, BLOCK)
        inside = (window < windows)[:, None]
        out = window.to(tl.int64)[:, None] * 32 + channel[None, :]
        g, won = tl.load(gradient + out, inside, other=0.0), tl.load(winners + out, inside, other=4)
        for corner in tl.static_range(4):
            at = _patches(images, window, tap, C, H, W) + (corner // 2 * W + corner % 2)
            patch = tl.load(at, inside & (tap < 25 * C)[None, :], other=1.0)
            mine = tl.where(won == corner, g, 0.0)
            total += tl.dot(tl.trans(patch), mine, input_precision="tf32x3")
        first += tl.num_programs(0) * BLOCK
    row = tl.program_id(0) * tl.num_programs(1) * 32 + tap
    tl.store(partial + row[:, None] * 32 + channel[None, :], total)
