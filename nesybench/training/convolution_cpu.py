"""CPU kernels for `ConvBlock`. All arrays are channels-last."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor

from nesybench.engine.jit import jit

type Array = np.ndarray[Any, Any]

_WIDE = 32  # the first block's outputs, and the second's inputs
_ROW = 5 * _WIDE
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


def _multiply_add(width: int) -> Any:
    """`target[at:][:width] += scale * source[start:][:width]`, as whole vector instructions.

    Left to itself, the compiler uses half-width vectors and tests the arrays for overlap each time.
    """
    vector = ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer(index: int) -> Any:
            data = context.make_array(signature.args[index])(
                context, builder, arguments[index]
            ).data
            return builder.bitcast(builder.gep(data, [arguments[index + 1]]), vector.as_pointer())

        target, source = pointer(0), pointer(2)
        scale = builder.insert_element(vector(None), arguments[4], ir.IntType(32)(0))
        scales = builder.shuffle_vector(scale, scale, ir.VectorType(ir.IntType(32), width)(None))
        term = builder.fmul(scales, builder.load(source, align=4), flags=["contract"])
        total = builder.fadd(builder.load(target, align=4), term, flags=["contract"])
        builder.store(total, target, align=4)

    def typed(_: Any, target: Any, at: Any, source: Any, start: Any, scale: Any) -> Any:
        return types.void(target, types.int64, source, types.int64, types.float32), generate

    return intrinsic(typed)


_add_channels, _add_row = _multiply_add(_WIDE), _multiply_add(_ROW)


@jit
def _zeros(size: int) -> Array:
    """Zeros that start on a cache line."""
    room = np.zeros(size + 16, np.float32)
    start = -np.int64(room.ctypes.data // 4) % 16
    return room[start : start + size]


@jit
def _first_backward(pixels: Array, winners: Array, gradient: Array) -> tuple[Array, Array]:
    """With few input channels, the outputs are the vector lanes and the losers are masked."""
    count, height, width, _ = gradient.shape
    inputs = pixels.shape[3]
    # The bias is one more tap. Sums start afresh for each image, which keeps rounding small.
    size = 25 * inputs * _WIDE
    taps, own, shares = _zeros(size + _WIDE), _zeros(size + _WIDE), _zeros(4 * _WIDE)
    for n in range(count):
        own[:] = 0
        for y in range(height):
            for x in range(width):
                for corner in range(4):
                    for c in range(_WIDE):
                        value, won = gradient[n, y, x, c], winners[n, y, x, c]
                        shares[corner * _WIDE + c] = value if won == corner else np.float32(0)
                for corner in range(4):
                    _add_channels(own, size, shares, corner * _WIDE, 1.0)
                    top, left = 2 * y + corner // 2, 2 * x + corner % 2
                    for i in range(inputs):
                        for ky in range(5):
                            for kx in range(5):
                                pixel = pixels[n, top + ky, left + kx, i]
                                tap = ((5 * ky + kx) * inputs + i) * _WIDE
                                _add_channels(own, tap, shares, corner * _WIDE, pixel)
        taps += own
    return taps[:size], taps[size:]


@jit
def _second_backward(
    filters: Array, pixels: Array, winners: Array, gradient: Array, to_pixels: Array
) -> tuple[Array, Array]:
    """With many input channels, each winner adds five contiguous rows to both gradients."""
    count, height, width, outputs = gradient.shape
    stride = pixels.shape[2] * _WIDE
    taps, bias = _zeros(len(filters)), _zeros(outputs)
    values = np.empty((outputs, height * width + 1), np.float32)
    starts = np.empty((outputs, height * width + 1), np.int64)
    live = np.empty(outputs, np.int64)
    for n in range(count):
        live[:] = 0
        for y in range(height):
            for x in range(width):
                for c in range(outputs):
                    won, value = np.int64(winners[n, y, x, c]), gradient[n, y, x, c]
                    start = (2 * y + (won >> 1)) * stride + (2 * x + (won & 1)) * _WIDE
                    values[c, live[c]], starts[c, live[c]] = value, start
                    live[c] += (won < 4) & (value != 0)
        # Two passes, so that each one's image stays in the first-level cache.
        image, to_image = pixels[n], to_pixels[n].reshape(-1)
        for c in range(outputs):
            for k in range(live[c]):
                value, start = values[c, k], starts[c, k]
                bias[c] += value
                for ky in range(5):
                    _add_row(taps, (5 * c + ky) * _ROW, image, start + ky * stride, value)
        to_image[:] = 0
        for c in range(outputs):
            for k in range(live[c]):
                value, start = values[c, k], starts[c, k]
                for ky in range(5):
                    _add_row(to_image, start + ky * stride, filters, (5 * c + ky) * _ROW, value)
    return taps, bias
