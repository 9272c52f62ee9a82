"""The CPU kernels: one interpreter for all circuits, with a trace in each SIMD lane.

Every slot of a circuit is a row of lanes. All traces of a block take their first step together, so
no gate needs a mask: a lane's outputs are read when its trace ends, and what the lane computes
after that is never looked at.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nesybench.engine.jit import jit
from nesybench.engine.numba_rows import (
    MOST_LANES,
    TILE_COLUMNS,
    TILE_LANES,
    VECTOR_BYTES,
    copy,
    execute,
    flat,
    gather,
    inside,
    scatter,
)

type Array = NDArray[Any]

_MOST_SLOT_BYTES = 512 * 1024  # past this, a block's slots miss the cache


def most_lanes(slots: int, itemsize: int) -> int:
    """How many traces may run together: whole vectors, whose slots fit the cache."""
    fitting = max(1, _MOST_SLOT_BYTES // (slots * VECTOR_BYTES))
    return min(fitting * VECTOR_BYTES // itemsize, MOST_LANES)


@jit
def _locate(
    places: Any, ends: Any, lengths: Any, count: int, final: bool, time: int, inputs: int
) -> None:
    """Each lane's length, and where in its block its first or `final` instant lies."""
    for lane in range(count + -count % TILE_LANES):
        trace = min(lane, count - 1)
        ends[lane] = lengths[trace]
        places[lane] = (trace * time + (ends[lane] - 1 if final else 0)) * inputs


@jit
def _advance(places: Any, ends: Any, count: int, step: int, stride: int) -> None:
    """Move to or from `step` in each trace that has one. The others stay at their last."""
    for lane in range(count + -count % TILE_LANES):
        places[lane] += stride if step < ends[lane] else 0


@jit
def forward(
    code: Array,
    start: Array,
    table: Array,
    most: int,
    traces: Array,
    lengths: Array,
    outputs: Array,
    tape: Array,
) -> bool:
    """Fill `outputs`, and `tape` unless it is empty. False if a length or value is bad.

    `start` holds the first slots' values, and a block has at most `most` lanes. `table` holds the
    number of slots, the direction and the number of taped slots; then each input's slot, the taped
    slots and the output slots. The tape is laid out as (block, step, slot, lane).
    """
    batch, time, inputs = traces.shape
    size, reverse, kept, width = table[0], table[1] != 0, table[2], outputs.shape[1]
    saved, results = flat(table, 3 + inputs), flat(table, 3 + inputs + kept)
    lanes = min(batch + -batch % (VECTOR_BYTES // tape.itemsize), most)
    # Each call has its own slots, so threads may share a scan.
    scratch = np.empty(size * lanes + VECTOR_BYTES, tape.dtype)
    offsets = np.empty(2 * lanes, np.intp)
    aligned = -np.intp(scratch.ctypes.data) % VECTOR_BYTES // scratch.itemsize
    slots, tiled = flat(scratch, aligned), inputs - inputs % TILE_COLUMNS
    good = True
    for first in range(0, batch, most):
        count = min(lanes, batch - first)
        places, ends, block = flat(offsets, 0), flat(offsets, lanes), first * time * inputs
        _locate(places, ends, flat(lengths, first), count, reverse, time, inputs)
        shortest, steps = time, 1
        for lane in range(count):
            if not 1 <= ends[lane] <= time:
                return False
            shortest, steps = min(shortest, ends[lane]), max(steps, ends[lane])
            values = flat(traces, block + lane * time * inputs)
            total = ends[lane] * inputs
            whole = total - total % (VECTOR_BYTES // tape.itemsize)
            good &= inside(values, whole)
            for at in range(whole, total):
                good &= (values[at] >= 0) & (values[at] <= 1)
        if not good:
            return False
        for slot in range(len(start)):
            value = start[slot]
            for lane in range(lanes):
                slots[slot * lanes + lane] = value
        for step in range(steps):
            for lane in range(0, count, TILE_LANES):
                rows, group = flat(scratch, aligned + lane), flat(offsets, lane)
                for at in range(0, tiled, TILE_COLUMNS):
                    gather(rows, lanes, flat(table, 3 + at), flat(traces, block + at), group)
            for at in range(tiled, inputs):
                values, target = flat(traces, block + at), table[3 + at] * lanes
                for lane in range(count):
                    slots[target + lane] = values[places[lane]]
            if len(tape):
                page = flat(tape, (first * time + step * count) * kept)
                for index in range(kept):
                    copy(page, index * count, slots, saved[index] * lanes, count)
            execute(flat(code, 0), len(code), slots, lanes)
            for lane in range(count if step + 1 >= shortest else 0):
                if step + 1 == ends[lane]:
                    row = flat(outputs, (first + lane) * width)
                    for index in range(width):
                        row[index] = slots[results[index] * lanes + lane]
            _advance(places, ends, count, step + 1, -inputs if reverse else inputs)
    return True


@jit
def backward(
    code: Array,
    start: Array,
    table: Array,
    most: int,
    lengths: Array,
    gradients: Array,
    tape: Array,
    result: Array,
) -> None:
    """Write the traces' gradient into `result`, which holds zeros.

    The first slots are those of the tape, then the carries' gradients. `table` starts as for
    `forward`, then holds the number of carries, each input's gradient's slot and each output's.
    """
    batch, time, inputs = result.shape
    size, reverse, kept, carries = table[0], table[1] != 0, table[2], table[3]
    seeds, width = flat(table, 4 + inputs), gradients.shape[1]
    lanes = min(batch + -batch % (VECTOR_BYTES // tape.itemsize), most)
    scratch = np.empty(size * lanes + VECTOR_BYTES, tape.dtype)
    offsets = np.empty(2 * lanes, np.intp)
    aligned = -np.intp(scratch.ctypes.data) % VECTOR_BYTES // scratch.itemsize
    slots, tiled = flat(scratch, aligned), inputs - inputs % TILE_COLUMNS
    for first in range(0, batch, most):
        count = min(lanes, batch - first)
        places, ends, block = flat(offsets, 0), flat(offsets, lanes), first * time * inputs
        _locate(places, ends, flat(lengths, first), count, not reverse, time, inputs)
        shortest, steps = time, 1
        for lane in range(count):
            shortest, steps = min(shortest, ends[lane]), max(steps, ends[lane])
        for slot in range(len(start)):
            value = start[slot]
            for lane in range(lanes):
                slots[slot * lanes + lane] = value
        for step in range(steps - 1, -1, -1):
            for lane in range(count if step + 1 >= shortest else 0):
                if step + 1 == ends[lane]:
                    for slot in range(kept, kept + carries):
                        slots[slot * lanes + lane] = 0
                    row = flat(gradients, (first + lane) * width)
                    for index in range(width):
                        slots[seeds[index] * lanes + lane] += row[index]
            page = flat(tape, (first * time + step * count) * kept)
            for index in range(kept):
                copy(slots, index * lanes, page, index * count, count)
            execute(flat(code, 0), len(code), slots, lanes)
            # A lane past its trace's end writes where its real last step will overwrite it.
            for lane in range(0, count, TILE_LANES):
                rows, group = flat(scratch, aligned + lane), flat(offsets, lane)
                for at in range(0, tiled, TILE_COLUMNS):
                    scatter(rows, lanes, flat(table, 4 + at), flat(result, block + at), group)
            for at in range(tiled, inputs):
                values, source = flat(result, block + at), table[4 + at] * lanes
                for lane in range(count):
                    values[places[lane]] = slots[source + lane]
            _advance(places, ends, count, step, inputs if reverse else -inputs)


@jit
def cross_entropy(outputs: Array, labels: Array, slopes: Array, mean: Array) -> bool:
    """Set `mean` to torch's cross-entropy of the clamped first outputs, `slopes` to its derivative.

    False for a bad output or label. The floors of -100 and 1e-12 are torch's own.
    """
    batch = len(labels)
    loss = 0.0
    for index in range(batch):
        value, label = float(outputs[index, 0]), float(labels[index])
        if value != value or not 0 <= label <= 1:
            mean[()] = math.nan
            return False
        p = min(max(value, 0.0), 1.0)
        if label > 0:
            loss -= label * max(math.log(p), -100.0)
        if label < 1:
            loss -= (1 - label) * max(math.log1p(-p), -100.0)
        if p == value:
            slopes[index, 0] = (p - label) / max((1 - p) * p, float(np.float32(1e-12))) / batch
    mean[()] = loss / batch
    return True
