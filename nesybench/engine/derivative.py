"""Each gate's derivative, written as more gates, so that no back end needs rules of its own."""

import math
from collections import defaultdict
from collections.abc import Sequence

from nesybench.engine.gates import Op, Signal, Wire, exp, gate, log, select, total

_UNBOUNDED = (Op.DIV, Op.EXP, Op.LOG, Op.POW)
_BRANCHING = (Op.SELECT, Op.MIN, Op.MAX)


def pull_back(
    wires: Sequence[Wire], seeds: Sequence[tuple[Wire, Wire]], arguments: Sequence[Wire]
) -> list[Wire]:
    """The gradient at `arguments`, given (output, its gradient) pairs and all wires in order."""
    arriving: dict[int, list[Signal]] = defaultdict(list)
    for output, gradient in seeds:
        arriving[output.serial].append(gradient)
    guarded = _needing_guards(wires)
    for wire in reversed(wires):
        if wire.operands and wire.serial in arriving:
            g = total(arriving.pop(wire.serial))
            shares = _rule(wire, g)
            if wire.serial in guarded:
                shares = tuple(_gated(g, share) for share in shares)
            for operand, share in zip(wire.operands, shares, strict=True):
                arriving[operand.serial].append(share)
    return [total(arriving[argument.serial]) for argument in arguments]


def _needing_guards(wires: Sequence[Wire]) -> set[int]:
    """The gates whose rule could multiply the zero gradient of an untaken branch by infinity.

    That gives NaN. Guarding every product would slow all the other circuits.
    """
    unbounded: set[int] = set()
    for wire in wires:
        if wire.op in _UNBOUNDED or any(operand.serial in unbounded for operand in wire.operands):
            unbounded.add(wire.serial)
    in_branch: set[int] = set()
    for wire in reversed(wires):
        if wire.op in _BRANCHING or wire.serial in in_branch:
            in_branch.update(operand.serial for operand in wire.operands)
    products = {wire.serial for wire in wires if wire.op in (Op.MUL, Op.LOGADDEXP)}
    return products & unbounded & in_branch


def _rule(out: Wire, g: Wire) -> tuple[Signal, ...]:
    """The share of the gradient `g` at a gate's output that goes to each operand."""
    match out.op, out.operands:
        case Op.ADD, _:
            return g, g
        case Op.SUB, _:
            return g, -g
        case Op.MUL, (a, b):
            return g * b, g * a
        case Op.DIV, (a, b):
            return _gated(g, g / b), -_gated(g, g / b * out)
        case Op.MIN, (a, b):
            return select(a, b, 0, g), select(a, b, g, 0)
        case Op.MAX, (a, b):
            return select(b, a, 0, g), select(b, a, g, 0)
        case Op.EXP, _:
            return (_gated(g, g * out),)
        case Op.LOG, (a,):
            return (_gated(g, g / a),)
        case Op.LOGADDEXP, operands:
            return tuple(select(out, -math.inf, g * exp(side - out), 0) for side in operands)
        case Op.POW, (a, b):
            return g * _finite(b * a ** (b - 1)), g * _finite(out * log(a))
        case Op.SELECT, (a, b, _, _):
            return 0, 0, select(a, b, g, 0), select(a, b, 0, g)
        case Op.GATED, _:
            return 0, g
    raise AssertionError(f"no derivative for {out.op.name}")


def _gated(g: Wire, share: Signal) -> Wire:
    """A branch that gets no gradient passes none on, even where its slope is infinite."""
    return gate(Op.GATED, g, share)


def _finite(slope: Wire) -> Wire:
    return select(math.inf, abs(slope), slope, 0)
