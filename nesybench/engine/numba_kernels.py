"""The CPU kernels: one interpreter for all circuits, with a trace in each SIMD lane.

Every slot of a circuit is a row of lanes. All traces of a block take their first step together, so
no gate needs a mask: a lane's outputs are read when its trace ends, and what the lane computes
after that is never looked at. numba's cache watches this file only, so the kernels import nothing
from the rest of the engine.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from nesybench.engine.jit import jit

type Array = NDArray[Any]

VECTOR_BYTES = 64
FIELDS = 6
"""Of an instruction: its opcode, its target slot and four operand slots."""
# Wide blocks spread the cost of decoding an instruction; past these sizes they miss the cache.
_MOST_LANES = 64
_MOST_SLOT_BYTES = 512 * 1024
# Traces are laid out by lane and slots by column. A tile of this size is transposed in registers.
_TILE_LANES, _TILE_COLUMNS = 8, 4
# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058277e-4


def _binary(instruction: str, *condition: str, swapped: bool = False) -> Any:
    def emit(a: _Vector, other: _Vector | float) -> _Vector:
        pair = (a.like(other), a.value) if swapped else (a.value, a.like(other))
        return _Vector(a.builder, getattr(a.builder, instruction)(*condition, *pair))

    return emit


@dataclass(frozen=True, eq=False)
class _Vector:
    """An LLVM vector. Its operators emit instructions, so that gates read as arithmetic."""

    builder: Any
    value: Any

    __add__ = __radd__ = _binary("fadd")
    __mul__ = __rmul__ = _binary("fmul")
    __sub__, __rsub__ = _binary("fsub"), _binary("fsub", swapped=True)
    __truediv__ = _binary("fdiv")
    __gt__, __lt__ = _binary("fcmp_ordered", ">"), _binary("fcmp_ordered", "<")
    __or__ = _binary("or_")
    equals, differs = _binary("fcmp_ordered", "=="), _binary("fcmp_unordered", "!=")
    shifted_up, shifted_down = _binary("shl"), _binary("lshr")

    def like(self, other: _Vector | float) -> Any:
        if isinstance(other, _Vector):
            return other.value
        return ir.Constant(self.value.type, [other] * self.value.type.count)

    @property
    def limits(self) -> np.finfo[Any]:
        return np.finfo(np.float32 if self.value.type.element == ir.FloatType() else np.float64)

    def cast(self, instruction: str, element: Any) -> _Vector:
        kind = ir.VectorType(element, self.value.type.count)
        return _Vector(self.builder, getattr(self.builder, instruction)(self.value, kind))

    def call(self, name: str) -> _Vector:
        kind = self.value.type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind]),
            f"llvm.{name}.v{kind.count}f{self.limits.bits}",
        )
        return _Vector(self.builder, self.builder.call(function, [self.value]))

    def unless(self, mask: _Vector, other: _Vector | float) -> _Vector:
        return _Vector(self.builder, self.builder.select(mask.value, self.like(other), self.value))


def _polynomial(x: _Vector, coefficients: Sequence[float]) -> _Vector:
    result: _Vector = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


def _two_to(exponent: _Vector) -> _Vector:
    """For whole exponents of normal numbers. The sum leaves the biased exponent in the low bits."""
    limits = exponent.limits
    biased = exponent + (2.0**limits.nmant + limits.maxexp - 1)
    bits = biased.cast("bitcast", ir.IntType(limits.bits)).shifted_up(limits.nmant)
    result: _Vector = bits.cast("bitcast", exponent.value.type.element)
    return result


def _exp(x: _Vector) -> _Vector:
    """libm has no vector form. Here e^x = 2^k e^r, with r small enough for a Taylor series."""
    limits = x.limits
    zero = x < (limits.minexp - limits.nmant - 1) * math.log(2)
    x = x.unless(zero, 0).unless(x > limits.maxexp, limits.maxexp)
    k = (x * (1 / math.log(2)) + 0.5).call("floor")
    terms = [1 / math.factorial(n) for n in range(8 if limits.bits == 32 else 14)]
    series = _polynomial(x - k * _LN2_HIGH - k * _LN2_LOW, terms)
    half = (k * 0.5).call("floor")  # two factors reach the subnormal numbers, and infinity
    result: _Vector = series * _two_to(half) * _two_to(k - half)
    return result.unless(zero, 0)


def _log(x: _Vector) -> _Vector:
    """With x = 2^k m and m near 1, log m is the series of 2 atanh((m - 1) / (m + 1))."""
    limits, element = x.limits, x.value.type.element
    subnormal = x < float(limits.tiny)
    normal = x.unless(subnormal, x * 2.0**limits.nmant)
    bits = normal.cast("bitcast", ir.IntType(limits.bits))
    k = bits.shifted_down(limits.nmant).cast("uitofp", element) - (limits.maxexp - 1)
    fraction = bits.shifted_up(limits.nexp + 1).shifted_down(limits.nexp + 1)
    m = (fraction | (limits.maxexp - 1) << limits.nmant).cast("bitcast", element)
    high = m > math.sqrt(2)
    m, k = m.unless(high, m * 0.5), k.unless(high, k + 1)
    k = k.unless(subnormal, k - limits.nmant)
    s = (m - 1) / (m + 1)
    terms = [2 / (2 * n + 1) for n in range(5 if limits.bits == 32 else 11)]
    result: _Vector = s * _polynomial(s * s, terms) + k * _LN2_LOW + k * _LN2_HIGH
    result = result.unless(x.equals(0), -math.inf).unless(x < 0, math.nan)
    return result.unless(x.equals(math.inf) | x.differs(x), x)


def _logaddexp(a: _Vector, b: _Vector) -> _Vector:
    e = _exp((0 - (a - b).call("fabs")).unless(a.equals(b), 0))
    u = 1 + e
    # The last term gives back what rounding took from 1 + e.
    result: _Vector = b.unless(a > b, a) + (_log(u) - (u - 1 - e) / u)
    return result


def _pow(a: _Vector, b: _Vector) -> _Vector:
    # The exponential magnifies the logarithm's rounding, so both are taken in float64.
    base, exponent = (side.cast("fpext", ir.DoubleType()) for side in (a.call("fabs"), b))
    size = _exp(exponent * _log(base)).cast("fptrunc", a.value.type.element)
    size = size.unless(a.call("fabs").equals(1) | b.equals(0), 1)
    parity = (b * 0.5 - (b * 0.5).call("floor")).unless(b.call("fabs").equals(math.inf), 0)
    signed: _Vector = (0 - size).unless(parity.differs(0.5), size)
    defined = parity.equals(0) | parity.equals(0.5) | a.equals(-math.inf)
    result: _Vector = size.unless(a < 0, (a * math.nan).unless(defined, signed))
    return result


# Fused instructions round twice, like the two gates that they replace.
INSTRUCTIONS: dict[str, Callable[..., _Vector]] = {
    "COPY": lambda a: a,
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a - b,
    "MUL": lambda a, b: a * b,
    "DIV": lambda a, b: a / b,
    "MIN": lambda a, b: a.unless((a > b) | b.differs(b), b),
    "MAX": lambda a, b: a.unless((a < b) | b.differs(b), b),
    "EXP": _exp,
    "LOG": _log,
    "LOGADDEXP": _logaddexp,
    "POW": _pow,
    "SELECT": lambda a, b, if_greater, otherwise: otherwise.unless(a > b, if_greater),
    "GATED": lambda switch, value: value.unless(switch.equals(0), 0),
    "ADD_MUL": lambda a, b, c: a + b * c,
    "SUB_MUL": lambda a, b, c: a - b * c,
    "ADD_MUL_MUL": lambda a, b, c, d: a * b + c * d,
}


def _each_vector(
    builder: Any, context: Any, lanes: Any, emit: Callable[..., _Vector], rows: Sequence[Any]
) -> None:
    """Emit the loop that sets the first row to `emit` of the others."""
    element = context.get_data_type(rows[0][1])
    kind = ir.VectorType(element, VECTOR_BYTES // context.get_abi_sizeof(element))

    def one(at: Any) -> None:
        target, *operands = (
            builder.bitcast(builder.gep(row, [at], source_etype=element), kind.as_pointer())
            for row, _ in rows
        )
        loaded = (_Vector(builder, builder.load(row, align=1, typ=kind)) for row in operands)
        builder.store(emit(*loaded).value, target, align=1)

    def loop() -> None:
        with cgutils.for_range_slice(builder, lanes.type(0), lanes, lanes.type(kind.count)) as each:
            one(each[0])

    if emit in (_exp, _log, _logaddexp, _pow):
        loop()
        return
    # For a cheap gate the loop costs as much as the arithmetic, so a full block goes without it.
    with builder.if_else(builder.icmp_signed("==", lanes, lanes.type(_MOST_LANES))) as (full, part):
        with full:
            for at in range(0, _MOST_LANES, kind.count):
                one(lanes.type(at))
        with part:
            loop()


def _cases[T](builder: Any, index: Any, cases: list[T], bit: int = 1) -> Iterator[T]:
    """Yield each case with the builder in a block that runs when `index` is its position.

    Testing one bit at a time takes only conditional branches, which predict better than a
    switch's indirect jump.
    """
    if len(cases) == 1:
        yield cases[0]
        return
    even, odd = builder.append_basic_block(), builder.append_basic_block()
    tested = builder.and_(index, index.type(bit))
    builder.cbranch(builder.icmp_unsigned("==", tested, index.type(0)), even, odd)
    for block, half in ((even, cases[::2]), (odd, cases[1::2])):
        builder.position_at_end(block)
        yield from _cases(builder, index, half, 2 * bit)


@intrinsic  # type: ignore[untyped-decorator]
def _execute(_: Any, code: Any, count: Any, slots: Any, lanes: Any) -> Any:
    """Run `count` instructions on rows of `lanes` numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        instructions, length, memory, width = arguments
        with cgutils.for_range(builder, length) as loop:
            row = builder.gep(instructions, [builder.mul(loop.index, length.type(FIELDS))])
            done = builder.append_basic_block()
            for emit in _cases(builder, builder.load(row), list(INSTRUCTIONS.values())):
                rows = []
                for field in range(1, 2 + emit.__code__.co_argcount):
                    slot = builder.load(builder.gep(row, [length.type(field)]))
                    start = builder.mul(builder.zext(slot, width.type), width)
                    rows.append((builder.gep(memory, [start]), slots.dtype))
                _each_vector(builder, context, width, emit, rows)
                builder.branch(done)
            builder.position_at_end(done)

    return types.void(code, types.intp, slots, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _copy(_: Any, target: Any, to: Any, source: Any, start: Any, lanes: Any) -> Any:
    """Copy `lanes` numbers, rounded up to whole vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = [(builder.gep(arguments[i], [arguments[i + 1]]), target.dtype) for i in (0, 2)]
        _each_vector(builder, context, arguments[4], INSTRUCTIONS["COPY"], rows)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _flat(_: Any, array: Any, start: Any) -> Any:
    """A pointer into a C-ordered array. Unlike the array, it never tests for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _inside(_: Any, values: Any, count: Any) -> Any:
    """Whether `count` numbers, which fill whole vectors, all lie in [0, 1]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers, stop = arguments
        element = context.get_data_type(values.dtype)
        kind = ir.VectorType(element, VECTOR_BYTES // context.get_abi_sizeof(element))
        faults = cgutils.alloca_once(builder, kind)
        builder.store(ir.Constant(kind, None), faults)
        with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(kind.count)) as (at, _):
            row = builder.bitcast(builder.gep(numbers, [at]), kind.as_pointer())
            x = _Vector(builder, builder.load(row, align=1, typ=kind))
            raised = x.unless(x < 0, 0)
            fault = raised.unless(raised > 1, 1).differs(x)
            whole = ir.IntType(x.limits.bits)
            seen = _Vector(builder, builder.load(faults)).cast("bitcast", whole)
            builder.store((seen | fault.cast("sext", whole)).cast("bitcast", element).value, faults)
        bits = builder.bitcast(builder.load(faults), ir.IntType(8 * VECTOR_BYTES))
        return builder.icmp_unsigned("==", bits, bits.type(0))

    return types.boolean(values, types.intp), generate


def _shuffled(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(a, b, mask)


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Four vectors of eight, as two 4 x 4 matrices side by side, with each matrix transposed."""
    low, high = ([at + half for at in (0, 8, 1, 9, 4, 12, 5, 13)] for half in (0, 2))
    for _ in range(2):
        rows = [_shuffled(builder, *rows[k::2], order) for k in (0, 1) for order in (low, high)]
    return rows


def _tile_mover(to_slots: bool) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def move(_: Any, slots: Any, lanes: Any, columns: Any, values: Any, places: Any) -> Any:
        """Copy one tile between the slots that `columns` lists and `values` at its `places`."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            memory, width, listed, numbers, offsets = arguments
            element = context.get_data_type(slots.dtype)
            by_column, by_lane = (ir.VectorType(element, n) for n in (_TILE_LANES, _TILE_COLUMNS))

            def pointer(base: Any, stride: Any, table: Any, index: int, kind: Any) -> Any:
                at = builder.mul(builder.load(builder.gep(table, [width.type(index)])), stride)
                return builder.bitcast(builder.gep(base, [at]), kind.as_pointer())

            rows = [pointer(memory, width, listed, k, by_column) for k in range(_TILE_COLUMNS)]
            cells = [
                pointer(numbers, width.type(1), offsets, k, by_lane) for k in range(_TILE_LANES)
            ]
            if to_slots:
                loaded = [builder.load(cell, align=1, typ=by_lane) for cell in cells]
                pairs = [_shuffled(builder, *loaded[k::4], range(8)) for k in range(4)]
                for row, vector in zip(rows, _transposed(builder, pairs), strict=True):
                    builder.store(vector, row, align=1)
                return
            pairs = _transposed(builder, [builder.load(r, align=1, typ=by_column) for r in rows])
            # A spare lane shares the last real one's place, so that one must be written after it.
            for lane in reversed(range(_TILE_LANES)):
                half, pair = lane // 4 * 4, pairs[lane % 4]
                vector = _shuffled(builder, pair, pair, range(half, half + 4))
                builder.store(vector, cells[lane], align=1)

        return types.void(slots, types.intp, columns, values, places), generate

    return move


_gather, _scatter = _tile_mover(to_slots=True), _tile_mover(to_slots=False)


def most_lanes(slots: int, itemsize: int) -> int:
    """How many traces may run together: whole vectors, whose slots fit the cache."""
    fitting = max(1, _MOST_SLOT_BYTES // (slots * VECTOR_BYTES))
    return min(fitting * VECTOR_BYTES // itemsize, _MOST_LANES)


@jit
def _locate(
    places: Any, ends: Any, lengths: Any, count: int, final: bool, time: int, inputs: int
) -> None:
    """Each lane's length, and where in its block its first or `final` instant lies."""
    for lane in range(count + -count % _TILE_LANES):
        trace = min(lane, count - 1)
        ends[lane] = lengths[trace]
        places[lane] = (trace * time + (ends[lane] - 1 if final else 0)) * inputs


@jit
def _advance(places: Any, ends: Any, count: int, step: int, stride: int) -> None:
    """Move to or from `step` in each trace that has one. The others stay at their last."""
    for lane in range(count + -count % _TILE_LANES):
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
    saved, results = _flat(table, 3 + inputs), _flat(table, 3 + inputs + kept)
    lanes = min(batch + -batch % (VECTOR_BYTES // tape.itemsize), most)
    # Each call has its own slots, so threads may share a scan.
    scratch = np.empty(size * lanes + VECTOR_BYTES, tape.dtype)
    offsets = np.empty(2 * lanes, np.intp)
    aligned = -np.intp(scratch.ctypes.data) % VECTOR_BYTES // scratch.itemsize
    slots, tiled = _flat(scratch, aligned), inputs - inputs % _TILE_COLUMNS
    good = True
    for first in range(0, batch, most):
        count = min(lanes, batch - first)
        places, ends, block = _flat(offsets, 0), _flat(offsets, lanes), first * time * inputs
        _locate(places, ends, _flat(lengths, first), count, reverse, time, inputs)
        shortest, steps = time, 1
        for lane in range(count):
            if not 1 <= ends[lane] <= time:
                return False
            shortest, steps = min(shortest, ends[lane]), max(steps, ends[lane])
            values = _flat(traces, block + lane * time * inputs)
            total = ends[lane] * inputs
            whole = total - total % (VECTOR_BYTES // tape.itemsize)
            good &= _inside(values, whole)
            for at in range(whole, total):
                good &= (values[at] >= 0) & (values[at] <= 1)
        if not good:
            return False
        for slot in range(len(start)):
            value = start[slot]
            for lane in range(lanes):
                slots[slot * lanes + lane] = value
        for step in range(steps):
            for lane in range(0, count, _TILE_LANES):
                rows, group = _flat(scratch, aligned + lane), _flat(offsets, lane)
                for at in range(0, tiled, _TILE_COLUMNS):
                    _gather(rows, lanes, _flat(table, 3 + at), _flat(traces, block + at), group)
            for at in range(tiled, inputs):
                values, target = _flat(traces, block + at), table[3 + at] * lanes
                for lane in range(count):
                    slots[target + lane] = values[places[lane]]
            if len(tape):
                page = _flat(tape, (first * time + step * count) * kept)
                for index in range(kept):
                    _copy(page, index * count, slots, saved[index] * lanes, count)
            _execute(_flat(code, 0), len(code), slots, lanes)
            for lane in range(count if step + 1 >= shortest else 0):
                if step + 1 == ends[lane]:
                    row = _flat(outputs, (first + lane) * width)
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
    seeds, width = _flat(table, 4 + inputs), gradients.shape[1]
    lanes = min(batch + -batch % (VECTOR_BYTES // tape.itemsize), most)
    scratch = np.empty(size * lanes + VECTOR_BYTES, tape.dtype)
    offsets = np.empty(2 * lanes, np.intp)
    aligned = -np.intp(scratch.ctypes.data) % VECTOR_BYTES // scratch.itemsize
    slots, tiled = _flat(scratch, aligned), inputs - inputs % _TILE_COLUMNS
    for first in range(0, batch, most):
        count = min(lanes, batch - first)
        places, ends, block = _flat(offsets, 0), _flat(offsets, lanes), first * time * inputs
        _locate(places, ends, _flat(lengths, first), count, not reverse, time, inputs)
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
                    row = _flat(gradients, (first + lane) * width)
                    for index in range(width):
                        slots[seeds[index] * lanes + lane] += row[index]
            page = _flat(tape, (first * time + step * count) * kept)
            for index in range(kept):
                _copy(slots, index * lanes, page, index * count, count)
            _execute(_flat(code, 0), len(code), slots, lanes)
            # A lane past its trace's end writes where its real last step will overwrite it.
            for lane in range(0, count, _TILE_LANES):
                rows, group = _flat(scratch, aligned + lane), _flat(offsets, lane)
                for at in range(0, tiled, _TILE_COLUMNS):
                    _scatter(rows, lanes, _flat(table, 4 + at), _flat(result, block + at), group)
            for at in range(tiled, inputs):
                values, source = _flat(result, block + at), table[4 + at] * lanes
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
            slopes[index, 0] = (p - label) / max((1 - p) * p, np.float32(1e-12)) / batch
    mean[()] = loss / batch
    return True
