"""Wires, and the gates that combine them."""

import math
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from itertools import count
from typing import Any, NoReturn

import torch


class Op(IntEnum):
    ARGUMENT = auto()
    CONSTANT = auto()
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MIN = auto()
    MAX = auto()
    EXP = auto()
    LOG = auto()
    LOGADDEXP = auto()
    POW = auto()
    SELECT = auto()
    GATED = auto()


MEANING: dict[Op, Callable[..., torch.Tensor]] = {
    Op.ADD: torch.add,
    Op.SUB: torch.sub,
    Op.MUL: torch.mul,
    Op.DIV: torch.div,
    Op.MIN: torch.minimum,
    Op.MAX: torch.maximum,
    Op.EXP: torch.exp,
    Op.LOG: torch.log,
    Op.LOGADDEXP: torch.logaddexp,
    Op.POW: torch.pow,
    Op.SELECT: lambda a, b, if_greater, otherwise: torch.where(a > b, if_greater, otherwise),
    Op.GATED: lambda switch, value: torch.where(switch == 0, 0.0, value),
}
"""What each gate computes. Every back end must agree with this table."""

type Signal = Wire | float
_serials = count()


class Wire:
    """A number inside a step, known only when the step runs. It supports `+ - * / **`."""

    __slots__ = ("op", "operands", "serial", "value")

    def __init__(self, op: Op, operands: tuple[Wire, ...] = (), value: float = math.nan) -> None:
        self.op = op
        self.operands = operands
        self.value = value  # NaN, which equals nothing, unless the wire is a constant
        self.serial = next(_serials)

    def __add__(self, other: Signal) -> Wire:
        return gate(Op.ADD, self, other)

    def __radd__(self, other: float) -> Wire:
        return gate(Op.ADD, other, self)

    def __sub__(self, other: Signal) -> Wire:
        return gate(Op.SUB, self, other)

    def __rsub__(self, other: float) -> Wire:
        return gate(Op.SUB, other, self)

    def __mul__(self, other: Signal) -> Wire:
        return gate(Op.MUL, self, other)

    def __rmul__(self, other: float) -> Wire:
        return gate(Op.MUL, other, self)

    def __truediv__(self, other: Signal) -> Wire:
        return gate(Op.DIV, self, other)

    def __rtruediv__(self, other: float) -> Wire:
        return gate(Op.DIV, other, self)

    def __pow__(self, other: Signal) -> Wire:
        return gate(Op.POW, self, other)

    def __rpow__(self, other: float) -> Wire:
        return gate(Op.POW, other, self)

    def __neg__(self) -> Wire:
        return gate(Op.SUB, 0.0, self)

    def __abs__(self) -> Wire:
        return gate(Op.MAX, self, -self)

    def _no_branching(self, *_: Any) -> NoReturn:
        raise TypeError(
            "a step can't compare or branch on a wire; "
            "use minimum, maximum or select from nesybench.engine"
        )

    # Without `__eq__` here, `if a == 0` would quietly trace one branch only.
    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _no_branching
    __hash__ = object.__hash__


def constant(value: Signal) -> Wire:
    """`value` as a wire."""
    if isinstance(value, Wire):
        return value
    if isinstance(value, torch.Tensor):
        raise TypeError("a step takes wires and plain numbers; a tensor would lose its gradient")
    return Wire(Op.CONSTANT, value=float(value))


def gate(op: Op, *signals: Signal) -> Wire:
    """One gate, or something simpler with the same value."""
    operands = tuple(map(constant, signals))
    if all(operand.op is Op.CONSTANT for operand in operands):
        numbers = torch.tensor([operand.value for operand in operands], dtype=torch.float64)
        return constant(MEANING[op](*numbers).item())
    simpler = _simplified(op, operands[0], operands[-1])
    return Wire(op, operands) if simpler is None else simpler


def _simplified(op: Op, a: Wire, b: Wire) -> Wire | None:
    match op, a.value, b.value:
        case (Op.ADD | Op.SUB, _, 0) | (Op.MUL | Op.DIV | Op.POW, _, 1) | (Op.MUL | Op.GATED, 0, _):
            return a
        case (Op.ADD, 0, _) | (Op.MUL, 1, _) | (Op.MUL | Op.GATED, _, 0):
            return b
        case Op.POW, _, 2:
            return a * a
        case Op.SUB, _, _ if b.op is Op.SUB and b.operands[0].value == a.value:
            # 1 - (1 - p) is p, and small p keeps its precision this way.
            return b.operands[1]
        case Op.ADD, _, _ if b.op is Op.SUB and b.operands[0].value == 0:
            return a - b.operands[1]
        case Op.ADD, _, _ if a.op is Op.SUB and a.operands[0].value == 0:
            return b - a.operands[1]
        case Op.LOGADDEXP, _, _ if -math.inf in (a.value, b.value):
            return b if a.value == -math.inf else a
    return None


def minimum(a: Signal, b: Signal) -> Wire:
    """The smaller value. At a tie the gradient goes to `a`."""
    return gate(Op.MIN, a, b)


def maximum(a: Signal, b: Signal) -> Wire:
    """The larger value. At a tie the gradient goes to `a`."""
    return gate(Op.MAX, a, b)


def exp(a: Signal) -> Wire:
    return gate(Op.EXP, a)


def log(a: Signal) -> Wire:
    return gate(Op.LOG, a)


def logaddexp(a: Signal, b: Signal) -> Wire:
    """log(exp(a) + exp(b)), without overflow or underflow."""
    return gate(Op.LOGADDEXP, a, b)


def power(base: Signal, exponent: Signal) -> Wire:
    """base ** exponent. Where its slope is infinite, as for a root of 0, the gradient is 0."""
    return gate(Op.POW, base, exponent)


def select(a: Signal, b: Signal, if_greater: Signal, otherwise: Signal) -> Wire:
    """`if_greater` where a > b, else `otherwise`. No gradient goes through the comparison."""
    return gate(Op.SELECT, a, b, if_greater, otherwise)


def total(signals: Iterable[Signal]) -> Wire:
    """The sum, as a balanced tree, which a GPU evaluates in few rounds."""
    return _tree(Op.ADD, list(signals) or [0.0])


def product(signals: Iterable[Signal]) -> Wire:
    """The product, as a balanced tree."""
    return _tree(Op.MUL, list(signals) or [1.0])


def _tree(op: Op, signals: list[Signal]) -> Wire:
    if len(signals) == 1:
        return constant(signals[0])
    half = len(signals) // 2
    return gate(op, _tree(op, signals[:half]), _tree(op, signals[half:]))
