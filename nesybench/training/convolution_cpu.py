"""CPU kernels for `ConvBlock`. All arrays are channels-last."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from nesybench.engine.jit import jit

type Array = np.ndarray[Any, Any]

_WIDE = 32  # the first block's outputs, and the second's inputs
_ROW = 5 * _WIDE
_NARROW = 8
_CACHED_BYTES = 1 << 20


def fits(images: Tensor, weight: Tensor) -> bool:
    first = len(weight) == _WIDE and not images.requires_grad
    plain = images.is_cpu and not torch.is_autocast_enabled("cpu")
    return plain and (first or weight.shape[1] == _WIDE)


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
        to_images = None
    else:
        filters = weight.permute(0, 2, 3, 1).reshape(outputs, 10, -1).transpose(0, 1).contiguous()
        to_pixels = torch.empty_like(pixels)
        kernel = partial(_second_backward, filters.numpy())
        taps, bias = _summed(kernel, pixels, winners, gradient, to_pixels)
        to_images = to_pixels.permute(0, 3, 1, 2)
    return to_images, taps.view(outputs, 5, 5, inputs).permute(0, 3, 1, 2).contiguous(), bias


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


def _weighted_sum(width: int, pieces: int) -> Any:
    """Add a list's `values[k] * source[starts[k] + offset:]` to `target[at:]`, summed in registers.

    It covers `pieces` runs of `width` numbers, adjacent in the target and `stride` apart in the
    source. Left to itself, the compiler stores every partial sum.
    """
    vector = ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, at, source, offset, stride, values, starts, count = (
            context.make_array(kind)(context, builder, given).data
            if isinstance(kind, types.Array)
            else given
            for kind, given in zip(signature.args, arguments, strict=True)
        )

        def run(base: Any, start: Any, step: Any, piece: int) -> Any:
            first = builder.add(start, builder.mul(step, at.type(piece)))
            return builder.bitcast(builder.gep(base, [first]), vector.as_pointer())

        places = [run(target, at, at.type(width), piece) for piece in range(pieces)]
        sums = [cgutils.alloca_once_value(builder, builder.load(p, align=4)) for p in places]
        with cgutils.for_range(builder, count) as loop:
            value, start = (builder.load(builder.gep(a, [loop.index])) for a in (values, starts))
            scale = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            scale = builder.shuffle_vector(scale, scale, ir.VectorType(ir.IntType(32), width)(None))
            for piece, total in enumerate(sums):
                row = builder.load(run(source, builder.add(start, offset), stride, piece), align=4)
                term = builder.fmul(scale, row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place, align=4)

    def typed(
        _: Any, to: Any, at: Any, source: Any, offset: Any, step: Any, a: Any, b: Any, count: Any
    ) -> Any:
        whole = types.int64
        return types.void(to, whole, source, whole, whole, a, b, whole), generate

    return intrinsic(typed)


# Both fit AVX2's sixteen registers.
_add_patch, _add_half_row = _weighted_sum(_NARROW, 5), _weighted_sum(16, 5)


@jit
def _zeros(size: int) -> Array:
    """Zeros that start on a cache line."""
    room = np.zeros(size + 16, np.float32)
    start = -np.int64(room.ctypes.data // 4) % 16
    return room[start : start + size]


@jit
def _list_winners(
    winners: Array, gradient: Array, stride: int, step: int, values: Array, starts: Array
) -> int:
    """One channel's winners: their gradients, and where their patches start. Returns how many."""
    count = 0
    for y in range(gradient.shape[0]):
        for x in range(gradient.shape[1]):
            won, value = np.int64(winners[y, x]), gradient[y, x]
            at = np.uint64(count)  # unsigned, so that it isn't tested for being negative
            values[at] = value
            starts[at] = (2 * y + (won >> 1)) * stride + (2 * x + (won & 1)) * step
            count += (won < 4) & (value != 0)
    return count


@jit
def _first_backward(pixels: Array, winners: Array, gradient: Array) -> tuple[Array, Array]:
    """With few input channels, a patch's five rows are summed together, a short run at a time."""
    count, height, width, outputs = gradient.shape
    inputs = pixels.shape[3]
    stride, runs = pixels.shape[2] * inputs, -(-5 * inputs // _NARROW)
    size, patch = pixels[0].size if count else 0, 5 * _NARROW
    # Sums start afresh for each image, which keeps rounding small.
    taps, own = _zeros(outputs * runs * patch), _zeros(outputs * runs * patch)
    image, bias = _zeros(size + _NARROW), _zeros(outputs)  # the last run may pass a row's end
    values, starts = np.empty(height * width, np.float32), np.empty(height * width, np.int64)
    for n in range(count):
        own[:] = 0
        image[:size] = pixels[n].reshape(-1)
        for c in range(outputs):
            won, slopes = winners[n, :, :, c], gradient[n, :, :, c]
            live = _list_winners(won, slopes, stride, inputs, values, starts)
            bias[c] += values[:live].sum()
            for run in range(runs):
                at = (c * runs + run) * patch
                _add_patch(own, at, image, run * _NARROW, stride, values, starts, live)
        taps += own
    rows = taps.reshape(outputs, runs, 5, _NARROW).transpose(0, 2, 1, 3).copy()
    return rows.reshape(outputs, 5, -1)[:, :, : 5 * inputs].copy(), bias


@jit
def _second_backward(
    filters: Array, pixels: Array, winners: Array, gradient: Array, to_pixels: Array
) -> tuple[Array, Array]:
    """With many input channels, a patch's rows are summed half a row at a time.

    `filters` is laid out as (half row, output, tap), so that each pass keeps to the fastest cache.
    """
    count, height, width, outputs = gradient.shape
    stride, half = pixels.shape[2] * _WIDE, _ROW // 2
    taps, bias = _zeros(filters.size), _zeros(outputs)
    values, starts = np.empty(height * width, np.float32), np.empty(height * width, np.int64)
    # The same winners, listed by the place of their patch.
    places = pixels.shape[1] * pixels.shape[2]
    slopes, sources = np.empty((places, outputs), np.float32), np.empty((places, outputs), np.int64)
    listed = np.empty(places, np.int64)
    for n in range(count):
        image, to_image = pixels[n], to_pixels[n]
        listed[:] = 0
        for c in range(outputs):
            live = _list_winners(
                winners[n, :, :, c], gradient[n, :, :, c], stride, _WIDE, values, starts
            )
            for k in range(live):
                place = starts[k] // _WIDE
                slopes[place, listed[place]], sources[place, listed[place]] = values[k], c * half
                listed[place] += 1
                bias[c] += values[k]
            for part in range(10):
                offset = part // 2 * stride + part % 2 * half
                _add_half_row(taps, (10 * c + part) * half, image, offset, 16, values, starts, live)
        to_image[:] = 0
        for part in range(10):
            offset, first = part // 2 * stride + part % 2 * half, part * outputs * half
            for place in range(places):
                if listed[place]:
                    at, own, rows = place * _WIDE + offset, slopes[place], sources[place]
                    _add_half_row(to_image, at, filters, first, 16, own, rows, listed[place])
    return taps, bias
