"""Each gate as LLVM instructions on a vector of lanes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058277e-4


def _binary(instruction: str, *condition: str, swapped: bool = False) -> Any:
    def emit(a: Vector, other: Vector | float) -> Vector:
        pair = (a.like(other), a.value) if swapped else (a.value, a.like(other))
        return Vector(a.builder, getattr(a.builder, instruction)(*condition, *pair))

    return emit


@dataclass(frozen=True, eq=False)
class Vector:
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

    def like(self, other: Vector | float) -> Any:
        if isinstance(other, Vector):
            return other.value
        return ir.Constant(self.value.type, [other] * self.value.type.count)

    @property
    def limits(self) -> np.finfo[Any]:
        return np.finfo(np.float32 if self.value.type.element == ir.FloatType() else np.float64)

    def cast(self, instruction: str, element: Any) -> Vector:
        kind = ir.VectorType(element, self.value.type.count)
        return Vector(self.builder, getattr(self.builder, instruction)(self.value, kind))

    def call(self, name: str) -> Vector:
        kind = self.value.type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind]),
            f"llvm.{name}.v{kind.count}f{self.limits.bits}",
        )
        return Vector(self.builder, self.builder.call(function, [self.value]))

    def unless(self, mask: Vector, other: Vector | float) -> Vector:
        return Vector(self.builder, self.builder.select(mask.value, self.like(other), self.value))


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    result: Vector = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


def _two_to(exponent: Vector) -> Vector:
    """For whole exponents of normal numbers. The sum leaves the biased exponent in the low bits."""
    limits = exponent.limits
    biased = exponent + (2.0**limits.nmant + limits.maxexp - 1)
    bits = biased.cast("bitcast", ir.IntType(limits.bits)).shifted_up(limits.nmant)
    result: Vector = bits.cast("bitcast", exponent.value.type.element)
    return result


def _exp(x: Vector) -> Vector:
    """libm has no vector form. Here e^x = 2^k e^r, with r small enough for a Taylor series."""
    limits = x.limits
    zero = x < (limits.minexp - limits.nmant - 1) * math.log(2)
    x = x.unless(zero, 0).unless(x > limits.maxexp, limits.maxexp)
    k = (x * (1 / math.log(2)) + 0.5).call("floor")
    terms = [1 / math.factorial(n) for n in range(8 if limits.bits == 32 else 14)]
    series = _polynomial(x - k * _LN2_HIGH - k * _LN2_LOW, terms)
    half = (k * 0.5).call("floor")  # two factors reach the subnormal numbers, and infinity
    result: Vector = series * _two_to(half) * _two_to(k - half)
    return result.unless(zero, 0)


def _log(x: Vector) -> Vector:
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
    result: Vector = s * _polynomial(s * s, terms) + k * _LN2_LOW + k * _LN2_HIGH
    result = result.unless(x.equals(0), -math.inf).unless(x < 0, math.nan)
    return result.unless(x.equals(math.inf) | x.differs(x), x)


def _logaddexp(a: Vector, b: Vector) -> Vector:
    e = _exp((0 - (a - b).call("fabs")).unless(a.equals(b), 0))
    u = 1 + e
    # The last term gives back what rounding took from 1 + e.
    result: Vector = b.unless(a > b, a) + (_log(u) - (u - 1 - e) / u)
    return result


def _pow(a: Vector, b: Vector) -> Vector:
    # The exponential magnifies the logarithm's rounding, so both are taken in float64.
    base, exponent = (side.cast("fpext", ir.DoubleType()) for side in (a.call("fabs"), b))
    size = _exp(exponent * _log(base)).cast("fptrunc", a.value.type.element)
    size = size.unless(a.call("fabs").equals(1) | b.equals(0), 1)
    parity = (b * 0.5 - (b * 0.5).call("floor")).unless(b.call("fabs").equals(math.inf), 0)
    signed: Vector = (0 - size).unless(parity.differs(0.5), size)
    defined = parity.equals(0) | parity.equals(0.5) | a.equals(-math.inf)
    result: Vector = size.unless(a < 0, (a * math.nan).unless(defined, signed))
    return result


# Fused instructions round twice, like the two gates that they replace.
INSTRUCTIONS: dict[str, Callable[..., Vector]] = {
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
COSTLY = (_exp, _log, _logaddexp, _pow)
