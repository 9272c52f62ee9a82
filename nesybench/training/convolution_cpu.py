"""CPU kernels for `ConvBlock`. All arrays are channels-last."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nesybench.engine.jit import jit

type Array = np.ndarray[Any, Any]

# The compiler unrolls loops of a constant length. Unsigned indices spare a test for negative ones.
_WIDE = 32  # the first block's outputs, and the second's inputs
_ROW = np.uint64(5 * _WIDE)
_CACHED_BYTES = 1 << 20


def fits(images: Tensor, weight: Tensor) -> bool:
    first = len(weight) == _WIDE and not images.requires_grad
    return (first or weight.shape[1] == _WIDE) and not torch.is_autocast_enabled("cpu")


def forward(images: Tensor, weight: Tensor, bias: Tensor, pooled: Tensor, winners: Tensor) -> None:
    weight = weight.clone(memory_format=torch.channels_last)
    # A few images at a time, so that the convolution's output is pooled while it is in the cache.
    size = max(1, _CACHED_BYTES // (16 * pooled.shape[1:].numel())) * torch.get_num_threads()
    for part, out, won in zip(*(t.split(size) for t in (images, pooled, winners)), strict=True):
        maps = torch.conv2d(part, weight).permute(0, 2, 3, 1).contiguous()
        _pool(maps.numpy(), bias.numpy(), out.numpy(), won.numpy())


def backward(
    images: Tensor, weight: Tensor, winners: Tensor, gradient: Tensor
) -> tuple[Tensor | None, Tensor, Tensor]:
    pixels = images.permute(0, 2, 3, 1).contiguous()
    outputs, inputs = weight.shape[:2]
    if inputs != _WIDE:
        taps, bias = _summed(_first_backward, pixels, winners, gradient)
        return None, taps.view(5, 5, inputs, outputs).permute(3, 2, 0, 1).contiguous(), bias
    filters = weight.permute(0, 2, 3, 1).contiguous().numpy().reshape(-1)
    to_pixels = torch.empty_like(pixels)
    taps, bias = _summed(
        lambda *parts: _second_backward(filters, *parts), pixels, winners, gradient, to_pixels
    )
    to_weight = taps.view(outputs, 5, 5, inputs).permute(0, 3, 1, 2).contiguous()
    return to_pixels.permute(0, 3, 1, 2), to_weight, bias


def _summed(kernel: Callable[..., tuple[Array, Array]], *tensors: Tensor) -> list[Tensor]:
    """Share the images among torch's number of threads, and add up their results in order."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(kernel, *(np.array_split(t.numpy(), threads) for t in tensors))
        return [torch.from_numpy(np.sum(terms, axis=0)) for terms in zip(*parts, strict=True)]


@jit
def _pool(maps: Array, bias: Array, pooled: Array, winners: Array) -> None:
    count, height, width, channels = pooled.shape
    for n in range(count):
        for y in range(height):
            for x in range(width):
                for c in range(channels):
                    a, b = maps[n, 2 * y, 2 * x, c], maps[n, 2 * y, 2 * x + 1, c]
                    d, e = maps[n, 2 * y + 1, 2 * x, c], maps[n, 2 * y + 1, 2 * x + 1, c]
                    top, bottom = (b if b > a else a), (e if e > d else d)
                    corner = 2 + (e > d) if bottom > top else 0 + (b > a)
                    value = (bottom if bottom > top else top) + bias[c]
                    pooled[n, y, x, c] = np.float32(0) if value <= 0 else value
                    winners[n, y, x, c] = 4 if value <= 0 else corner


@jit
def _first_backward(pixels: Array, winners: Array, gradient: Array) -> tuple[Array, Array]:
    """With few input channels, the outputs are the vector lanes and the losers are masked."""
    count, height, width, _ = gradient.shape
    inputs = pixels.shape[3]
    taps, bias = np.zeros((5, 5, inputs, _WIDE), np.float32), np.zeros(_WIDE, np.float32)
    for n in range(count):
        # Sums start afresh for each image, which keeps rounding small.
        own, own_bias = np.zeros((5, 5, inputs, _WIDE), np.float32), np.zeros(_WIDE, np.float32)
        g = np.empty((4, _WIDE), np.float32)
        for y in range(height):
            for x in range(width):
                for c in range(_WIDE):
                    value, won = gradient[n, y, x, c], winners[n, y, x, c]
                    for corner in range(4):
                        g[corner, c] = value if won == corner else np.float32(0)
                    own_bias[c] += value if won < 4 else np.float32(0)
                for i in range(inputs):
                    for ky in range(5):
                        for kx in range(5):
                            v, u = 2 * y + ky, 2 * x + kx
                            a, b = pixels[n, v, u, i], pixels[n, v, u + 1, i]
                            d, e = pixels[n, v + 1, u, i], pixels[n, v + 1, u + 1, i]
                            for c in range(_WIDE):
                                own[ky, kx, i, c] += (a * g[0, c] + b * g[1, c]) + (
                                    d * g[2, c] + e * g[3, c]
                                )
        taps += own
        bias += own_bias
    return taps, bias


@jit
def _second_backward(
    filters: Array, pixels: Array, winners: Array, gradient: Array, to_pixels: Array
) -> tuple[Array, Array]:
    """With many input channels, each winner adds five contiguous rows to both gradients."""
    count, height, width, outputs = gradient.shape
    stride = np.uint64(pixels.shape[2] * _WIDE)
    taps, bias = np.zeros(len(filters), np.float32), np.zeros(outputs, np.float32)
    values = np.empty((outputs, height * width + 1), np.float32)
    starts = np.empty((outputs, height * width + 1), np.uint64)
    live = np.empty(outputs, np.int64)
    to_image = np.empty(pixels.shape[1] * pixels.shape[2] * _WIDE, np.float32)
    for n in range(count):
        live[:] = 0
        for y in range(height):
            for x in range(width):
                for c in range(outputs):
                    won, value = np.int64(winners[n, y, x, c]), gradient[n, y, x, c]
                    place = (2 * y + (won >> 1)) * pixels.shape[2] + 2 * x + (won & 1)
                    values[c, live[c]], starts[c, live[c]] = value, place * _WIDE
                    live[c] += (won < 4) & (value != 0)
        image = pixels[n].reshape(-1)
        for c in range(outputs):
            for k in range(live[c]):
                value = values[c, k]
                bias[c] += value
                for ky in range(5):
                    at, tap = starts[c, k] + np.uint64(ky) * stride, np.uint64(5 * c + ky) * _ROW
                    for i in range(_ROW):
                        taps[tap + i] += value * image[at + i]
        to_image[:] = 0
        for c in range(outputs):
            for k in range(live[c]):
                value = values[c, k]
                for ky in range(5):
                    at, tap = starts[c, k] + np.uint64(ky) * stride, np.uint64(5 * c + ky) * _ROW
                    for i in range(_ROW):
                        to_image[at + i] += value * filters[tap + i]
        out = to_pixels[n].reshape(-1)
        for j in range(len(out)):
            out[j] = to_image[j]
    return taps, bias
