"""Operations on whole rows of lanes, which the CPU kernels inline."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nesybench.engine.numba_gates import COSTLY, INSTRUCTIONS, Vector

VECTOR_BYTES = 64
FIELDS = 6
"""Of an instruction: its opcode, its target slot and four operand slots."""
MOST_LANES = 64  # wide blocks spread the cost of decoding an instruction
# Traces are laid out by lane and slots by column. A tile of this size is transposed in registers.
TILE_LANES, TILE_COLUMNS = 8, 4


def _each_vector(
    builder: Any, context: Any, lanes: Any, emit: Callable[..., Vector], rows: Sequence[Any]
) -> None:
    """Emit the loop that sets the first row to `emit` of the others."""
    element = context.get_data_type(rows[0][1])
    kind = ir.VectorType(element, VECTOR_BYTES // context.get_abi_sizeof(element))

    def one(at: Any) -> None:
        target, *operands = (
            builder.bitcast(builder.gep(row, [at], source_etype=element), kind.as_pointer())
            for row, _ in rows
        )
        loaded = (Vector(builder, builder.load(row, align=1, typ=kind)) for row in operands)
        builder.store(emit(*loaded).value, target, align=1)

    def loop() -> None:
        with cgutils.for_range_slice(builder, lanes.type(0), lanes, lanes.type(kind.count)) as each:
            one(each[0])

    if emit in COSTLY:
        loop()
        return
    # For a cheap gate the loop costs as much as the arithmetic, so a full block goes without it.
    with builder.if_else(builder.icmp_signed("==", lanes, lanes.type(MOST_LANES))) as (full, part):
        with full:
            for at in range(0, MOST_LANES, kind.count):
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
def execute(_: Any, code: Any, count: Any, slots: Any, lanes: Any) -> Any:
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
def copy(_: Any, target: Any, to: Any, source: Any, start: Any, lanes: Any) -> Any:
    """Copy `lanes` numbers, rounded up to whole vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = [(builder.gep(arguments[i], [arguments[i + 1]]), target.dtype) for i in (0, 2)]
        _each_vector(builder, context, arguments[4], INSTRUCTIONS["COPY"], rows)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def flat(_: Any, array: Any, start: Any) -> Any:
    """A pointer into a C-ordered array. Unlike the array, it never tests for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def inside(_: Any, values: Any, count: Any) -> Any:
    """Whether `count` numbers, which fill whole vectors, all lie in [0, 1]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers, stop = arguments
        element = context.get_data_type(values.dtype)
        kind = ir.VectorType(element, VECTOR_BYTES // context.get_abi_sizeof(element))
        faults = cgutils.alloca_once(builder, kind)
        builder.store(ir.Constant(kind, None), faults)
        with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(kind.count)) as (at, _):
            row = builder.bitcast(builder.gep(numbers, [at]), kind.as_pointer())
            x = Vector(builder, builder.load(row, align=1, typ=kind))
            raised = x.unless(x < 0, 0)
            fault = raised.unless(raised > 1, 1).differs(x)
            whole = ir.IntType(x.limits.bits)
            seen = Vector(builder, builder.load(faults)).cast("bitcast", whole)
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
        rows = [
            _shuffled(builder, rows[k], rows[k + 2], order) for k in (0, 1) for order in (low, high)
        ]
    return rows


def _tile_mover(to_slots: bool) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def move(_: Any, slots: Any, lanes: Any, columns: Any, values: Any, places: Any) -> Any:
        """Copy one tile between the slots that `columns` lists and `values` at its `places`."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            memory, width, listed, numbers, offsets = arguments
            element = context.get_data_type(slots.dtype)
            by_column, by_lane = (ir.VectorType(element, n) for n in (TILE_LANES, TILE_COLUMNS))

            def pointer(base: Any, stride: Any, table: Any, index: int, kind: Any) -> Any:
                at = builder.mul(builder.load(builder.gep(table, [width.type(index)])), stride)
                return builder.bitcast(builder.gep(base, [at]), kind.as_pointer())

            rows = [pointer(memory, width, listed, k, by_column) for k in range(TILE_COLUMNS)]
            cells = [
                pointer(numbers, width.type(1), offsets, k, by_lane) for k in range(TILE_LANES)
            ]
            if to_slots:
                loaded = [builder.load(cell, align=1, typ=by_lane) for cell in cells]
                pairs = [_shuffled(builder, loaded[k], loaded[k + 4], range(8)) for k in range(4)]
                for row, vector in zip(rows, _transposed(builder, pairs), strict=True):
                    builder.store(vector, row, align=1)
                return
            pairs = _transposed(builder, [builder.load(r, align=1, typ=by_column) for r in rows])
            # A spare lane shares the last real one's place, so that one must be written after it.
            for lane in reversed(range(TILE_LANES)):
                half, pair = lane // 4 * 4, pairs[lane % 4]
                vector = _shuffled(builder, pair, pair, range(half, half + 4))
                builder.store(vector, cells[lane], align=1)

        return types.void(slots, types.intp, columns, values, places), generate

    return move


gather, scatter = _tile_mover(to_slots=True), _tile_mover(to_slots=False)
