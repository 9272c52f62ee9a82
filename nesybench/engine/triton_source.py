"""Triton source for a scan, in two shapes.

`unrolled`: a lane is a trace and a gate is a variable. It is the fastest, and its compile time
grows with the circuit. `tabled`: a program is a trace and a lane is a gate, read from a table, so
one kernel serves circuits of any size. Both use Triton's built-ins only, which lets one process
both compile and interpret them.
"""

from collections.abc import Iterable
from textwrap import indent

import torch

from nesybench.engine.circuit import Circuit, Program
from nesybench.engine.gates import Op

LANES = 32
CHECKED_PER_PROGRAM = 1024
TABLE_WIDTH = 128
LOSS_SHARES = 128
COPY = Op.ARGUMENT
"""In a table, the gate that passes its operand on."""

_GATES = {
    Op.ADD: "{r} = {0} + {1}",
    Op.SUB: "{r} = {0} - {1}",
    Op.MUL: "{r} = {0} * {1}",
    Op.DIV: "{r} = {0} / {1}",
    Op.MIN: "{r} = tl.where(({0} <= {1}) | ({0} != {0}), {0}, {1})",
    Op.MAX: "{r} = tl.where(({0} >= {1}) | ({0} != {0}), {0}, {1})",
    Op.EXP: "{r} = tl.exp({0})",
    Op.LOG: "{r} = tl.log({0})",
    # The last term gives back what rounding took from 1 + e.
    Op.LOGADDEXP: """{r}e = tl.exp(tl.where({0} == {1}, 0.0, -tl.abs({0} - {1})))
{r}u = 1 + {r}e
{r} = tl.where({0} > {1}, {0}, {1}) + (tl.log({r}u) - ({r}u - 1 - {r}e) / {r}u)""",
    Op.POW: """{r}m = tl.exp({1}.to(tl.float64) * tl.log(tl.abs({0}).to(tl.float64))).to({0}.dtype)
{r}h = {1} / 2 - tl.floor({1} / 2)
{r}n = tl.where({r}h == 0, {r}m, tl.where({r}h == 0.5, -{r}m, float("nan")))
{r} = tl.where(({1} == 0) | ({0} == 1), 1.0, tl.where({0} < 0, {r}n, {r}m))""",
    Op.SELECT: "{r} = tl.where({0} > {1}, {2}, {3})",
    Op.GATED: "{r} = tl.where({0} == 0, 0.0, {1})",
}

# Programs past `scanners` check the values, so that checking takes no launch of its own.
_CHECK = f"""\
at = (tl.program_id(0) - scanners).to(tl.int64) * {CHECKED_PER_PROGRAM}
at += tl.arange(0, {CHECKED_PER_PROGRAM})
instant = at // tl.maximum({{inputs}}, 1)
exists = instant // time < batch
length = tl.load(lengths + instant // time, exists, other=1)
value = tl.load(traces + at, exists & (instant % time < length * tl.minimum({{inputs}}, 1)), 0.0)
good = (length >= 1) & (length <= time) & (value >= 0) & (value <= 1)
tl.store(fault + 0 * at, 1, ~good)"""

_KERNELS = """\
import triton.language as tl


def forward(traces, lengths, saved, outputs, fault, batch, time, keep, scanners{extra}):
    if tl.program_id(0) >= scanners:
{check}
    else:
{forward}


def backward(traces, lengths, saved, gradients, result, batch, time, scanners{extra}):
{backward}
"""

# `engine.loss.cross_entropy`, as shares to be summed, and its slopes. The floors are torch's own.
LOSS = f"""\
import triton.language as tl


def cross_entropy(outputs, labels, slopes, shares, fault, batch, width):
    sums = tl.full(({LOSS_SHARES},), 0.0, tl.float64)
    done = batch * 0
    while done < batch:
        i = done + tl.arange(0, {LOSS_SHARES})
        m = i < batch
        value = tl.load(outputs + i.to(tl.int64) * width, m, other=0.0).to(tl.float64)
        label = tl.load(labels + i, m, other=0.0).to(tl.float64)
        tl.store(fault + 0 * i, 1, ~((value == value) & (label >= 0) & (label <= 1)))
        p = tl.minimum(tl.maximum(value, 0.0), 1.0)
        sums -= label * tl.maximum(tl.log(p), -100.0)
        sums -= (1 - label) * tl.maximum(tl.log(1 - p), -100.0)
        slope = (p - label) / tl.maximum((1 - p) * p, 1e-12) / batch
        tl.store(slopes + i.to(tl.int64) * width, tl.where(p == value, slope, 0.0), m)
        done += {LOSS_SHARES}
    tl.store(shares + tl.arange(0, {LOSS_SHARES}), sums / batch)
"""
RUNTIME_NUMBERS = (
    *("batch", "time", "width", "keep", "scanners"),
    *("rounds", "slots", "inputs", "carries"),
)
"""Arguments on which Triton must not specialise, or each new shape would compile again."""


def _kernels(inputs: object, forward: str, backward: str, extra: str = "") -> str:
    return _KERNELS.format(
        extra=extra,
        check=indent(_CHECK.format(inputs=inputs), " " * 8),
        forward=indent(forward, " " * 8),
        backward=indent(backward, " " * 4),
    )


def _instant(ascending: bool, end: str) -> str:
    return "t = step" if ascending else f"t = {end} - 1 - step"


def unrolled(program: Program, dtype: torch.dtype) -> str:
    """Carries are saved as (time, carry, batch), and only those that the derivative reads."""
    step, derivative = program.step, program.step.derivative
    inputs, carries = program.inputs, len(program.initial)
    kept = kept_carries(program)

    def number(value: float) -> str:
        rounded = torch.tensor(value, dtype=torch.float64).to(dtype).item()
        kind = str(dtype).replace("torch", "tl")
        return f'tl.full(({LANES},), float("{rounded!r}"), {kind})'

    def scan(
        circuit: Circuit, ascending: bool, first: int, before: list[str], after: list[str]
    ) -> list[str]:
        """The loop over time. The arguments from `first` on are carried from step to step."""
        read = [slot for slot in circuit.used_arguments if slot < inputs]
        carried = list(enumerate(circuit.results[-carries:], first))
        body = [
            _instant(ascending, "time"),
            "live = t < ends",
            f"here = start + t.to(tl.int64) * {inputs}",
            f"slab = saved + t.to(tl.int64) * {len(kept)} * stride + lane",
            *(f"v{slot} = tl.load(traces + here + {slot}, live, other=0.0)" for slot in read),
            *before,
            *(
                _GATES[op].format(*(f"v{operand}" for operand in operands), r=f"v{slot}")
                for slot, (op, operands) in enumerate(circuit.gates, circuit.first_gate)
            ),
            *after,
            *(f"n{slot} = tl.where(live, v{new}, v{slot})" for slot, new in carried),
            *(f"v{slot} = n{slot}" for slot, _ in carried),
            "step += 1",
        ]
        constants = enumerate(circuit.constants, circuit.arguments)
        return [
            *(f"v{slot} = {number(value)}" for slot, value in constants),
            "step = time * 0",
            "while step < time:",
            indent("\n".join(body), "    "),
        ]

    start = [
        f"lane = tl.program_id(0).to(tl.int64) * {LANES} + tl.arange(0, {LANES})",
        "inside = lane < batch",
        "ends = tl.load(lengths + lane, inside, other=0)",
        f"start = lane * time * {inputs}",
        "stride = batch.to(tl.int64)",
    ]
    width = len(program.outputs)
    forward = [
        *start,
        *(f"v{slot} = {number(value)}" for slot, value in enumerate(program.initial, inputs)),
        *scan(
            step,
            not program.reverse,
            inputs,
            [f"tl.store(slab + {i} * stride, v{s}, t < ends * keep)" for i, s in enumerate(kept)],
            [],
        ),
        *(
            f"tl.store(outputs + lane * {width} + {index}, v{inputs + carry}, inside)"
            for index, carry in enumerate(program.outputs)
        ),
    ]
    first = inputs + carries
    backward = [
        *start,
        *(f"v{first + carry} = {number(0)}" for carry in range(carries)),
        *(
            f"v{first + carry} += tl.load(gradients + lane * {width} + {index}, inside, other=0.0)"
            for index, carry in enumerate(program.outputs)
        ),
        *scan(
            derivative,
            program.reverse,
            first,
            [f"v{s} = tl.load(slab + {i} * stride, live, other=0.0)" for i, s in enumerate(kept)],
            [
                f"tl.store(result + here + {slot}, v{derivative.results[slot]}, live)"
                for slot in step.used_arguments
                if slot < inputs
            ],
        ),
    ]
    return _kernels(inputs, "\n".join(forward), "\n".join(backward))


def kept_carries(program: Program) -> list[int]:
    """The slots of the carries that the derivative reads."""
    used = program.step.derivative.used_arguments
    return [slot for slot in used if program.inputs <= slot < program.step.arguments]


def _each(count: str, *lines: str) -> str:
    """`lines` for every index `i` below `count`, a row of lanes at a time, under the mask `m`."""
    body = "\n".join(["i = done + lane", f"m = i < {count}", *lines, f"done += {TABLE_WIDTH}"])
    return f"done = time * 0\nwhile done < {count}:\n{indent(body, '    ')}"


def tabled(ops: Iterable[Op], reverse: bool) -> str:
    """Each program has `slots` numbers in `scratch`, which it first sets to `initial`.

    A row of `table` holds gates that don't depend on each other, as six fields of `TABLE_WIDTH`
    numbers: the op, the target slot (-1 in an empty lane) and four operand slots. `results` lists
    the circuit's result slots. Carries are saved as (batch, time, carry), and all are output.
    """
    ops = sorted(ops)
    operands = "abcd" if Op.SELECT in ops else "ab"
    gates = [
        f"row = table + round.to(tl.int64) * {6 * TABLE_WIDTH} + lane",
        f"op, target = tl.load(row), tl.load(row + {TABLE_WIDTH})",
        *(
            f"{name} = tl.load(own + tl.load(row + {field * TABLE_WIDTH}))"
            for field, name in enumerate(operands, 2)
        ),
        "r = a",
        *(
            f"{_GATES[op].format(*operands, r=f'r{op.value}')}\n"
            f"r = tl.where(op == {op.value}, r{op.value}, r)"
            for op in ops
        ),
        "tl.store(own + target, r, target >= 0)",
        "tl.debug_barrier()",
        "round += 1",
    ]

    def scan(ascending: bool, first: str, before: str, after: list[str], last: str) -> str:
        step = [
            _instant(ascending, "end"),
            "here = trace * time + t",
            _each("inputs", "tl.store(own + i, tl.load(traces + here * inputs + i, m), m)"),
            before,
            "tl.debug_barrier()",
            "round = time * 0",
            "while round < rounds:",
            indent("\n".join(gates), "    "),
            *after,
            "tl.debug_barrier()",
            "step += 1",
        ]
        each_trace = [
            _each("slots", "tl.store(own + i, tl.load(initial + i, m), m)"),
            "tl.debug_barrier()",
            first,
            "end = tl.minimum(tl.load(lengths + trace), time)",
            "step = time * 0",
            "while step < end:",
            indent("\n".join(step), "    "),
            last,
            "tl.debug_barrier()",
            "trace += scanners",
        ]
        return "\n".join(
            [
                f"lane = tl.arange(0, {TABLE_WIDTH})",
                "trace = tl.program_id(0).to(tl.int64)",
                "own = scratch + trace * slots",
                "while trace < batch:",
                indent("\n".join(each_trace), "    "),
            ]
        )

    carry, gradient = "own + inputs + i", "own + inputs + carries + i"
    kept, final = "saved + here * carries + i", "trace * carries + i"

    def result(index: str) -> str:
        return f"tl.load(own + tl.load(results + {index}, m, other=0))"

    forward = scan(
        not reverse,
        "",
        _each("carries * keep", f"tl.store({kept}, tl.load({carry}, m), m)"),
        [_each("carries", f"tl.store({carry}, {result('i')}, m)")],
        _each("carries", f"tl.store(outputs + {final}, tl.load({carry}, m), m)"),
    )
    backward = scan(
        reverse,
        _each("carries", f"tl.store({gradient}, tl.load(gradients + {final}, m), m)"),
        _each("carries", f"tl.store({carry}, tl.load({kept}, m), m)"),
        [
            _each("inputs", f"tl.store(result + here * inputs + i, {result('i')}, m)"),
            _each("carries", f"tl.store({gradient}, {result('inputs + i')}, m)"),
        ],
        "",
    )
    extra = ", scratch, initial, table, results, rounds, slots, inputs, carries"
    return _kernels("inputs", forward, backward, extra)
