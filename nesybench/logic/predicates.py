"""Predicates over the streams' classes at one instant, such as `x + y == z`.

A predicate is parsed straight into its truth table, with one axis for each stream that it reads.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput
from numpy.typing import NDArray

from nesybench.errors import InputError, unknown

MAX_CHARACTERS = 2_000
MAX_COMBINATIONS = 2_000_000
MAX_STREAMS = 20
# Numbers are float64, so that NaN can mark a division by zero. Integers are exact below this.
MAX_MAGNITUDE = 2**53

_GRAMMAR = r"""
?either: both | either OR both -> infix
?both: negation | both AND negation -> infix
?negation: comparison | NOT negation -> prefix
?comparison: sum (COMPARE sum)*
?sum: term | sum (PLUS | MINUS) term -> infix
?term: factor | term TIMES factor -> infix
?factor: MINUS factor -> prefix
    | NUMBER -> number
    | NAME -> stream
    | NAME "(" either ("," either)* ")" -> call
    | "(" either ")"
OR.2: /or\b|\|/
AND.2: /and\b|&/
NOT.2: /not\b|!/
COMPARE: /[<>=!]=|[<>=]/
PLUS: "+"
MINUS: "-"
TIMES: /\*|\/\/|%/
NUMBER: /[0-9]+/
NAME: /[^\W\d]\w*/
%ignore /\s+/
"""

# Truth values have dtype bool, and numbers float64.
type _Value = NDArray[Any]

_CONNECTIVES = {"or": operator.or_, "|": operator.or_, "and": operator.and_, "&": operator.and_}
_ARITHMETIC: dict[str, Callable[[_Value, _Value], _Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // np.where(b == 0, np.nan, b),
    "%": lambda a, b: a % np.where(b == 0, np.nan, b),
}
_COMPARISONS: dict[str, Callable[[_Value, _Value], _Value]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": lambda a, b: (a < b) | (a > b),  # false at NaN, like the others
}
_FUNCTIONS = ("abs", "min", "max", "all_different", "all_equal")


@dataclass(frozen=True)
class Predicate:
    """A Boolean function of the classes that `streams` show at one instant."""

    text: str
    streams: tuple[str, ...]
    shape: tuple[int, ...]
    cells: bytes = field(repr=False)

    @property
    def table(self) -> NDArray[np.bool_]:
        """The truth value of each combination of classes, with one axis per stream. Read-only."""
        return np.frombuffer(self.cells, dtype=np.bool_).reshape(self.shape)


def parse_predicate(text: str, sizes: Mapping[str, int]) -> Predicate:
    """Read a predicate. `sizes` gives each stream's number of classes, which count from 0."""
    if not isinstance(text, str):
        raise InputError(f"a predicate is text such as 'x < y', not {text!r}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"a predicate has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"
        )
    try:
        tree = _parser().parse(text)
        streams = _streams_read(tree, sizes)
        shape = tuple(sizes[name] for name in streams)
        axes = np.indices(shape, dtype=np.float64, sparse=True)
        table = _truth(_evaluate(tree, dict(zip(streams, axes, strict=True))))
    except UnexpectedInput as error:
        ended = getattr(error, "token", None) == ""
        place = "it ends too early" if ended else f"syntax error at column {error.column}"
        raise InputError(f"predicate {text!r}: {place}") from None
    except InputError as error:
        raise InputError(f"predicate {text!r}: {error}") from None
    return Predicate(text, streams, shape, np.broadcast_to(table, shape).tobytes())


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr")


def _streams_read(tree: Tree[Token], sizes: Mapping[str, int]) -> tuple[str, ...]:
    names = [str(node.children[0]) for node in tree.find_data("stream")]
    for name in names:
        if name not in sizes:
            raise unknown("stream", name, list(sizes))
    streams = tuple(name for name in sizes if name in names)
    if not streams:
        raise InputError("it reads no stream")
    if len(streams) > MAX_STREAMS or math.prod(sizes[name] for name in streams) > MAX_COMBINATIONS:
        raise InputError(
            f"it reads too many streams; the limits are {MAX_STREAMS} streams "
            f"and {MAX_COMBINATIONS:,} combinations of classes"
        )
    return streams


def _evaluate(tree: Tree[Token], axes: Mapping[str, _Value]) -> _Value:
    values: dict[int, _Value] = {}
    for node in tree.iter_subtrees():  # bottom up, so that no nesting can exhaust the stack
        words = [str(child) for child in node.children if isinstance(child, Token)]
        operands = [values.pop(id(child)) for child in node.children if isinstance(child, Tree)]
        value = axes[words[0]] if node.data == "stream" else _apply(node.data, words, operands)
        if value.dtype != np.bool_ and (np.abs(value) >= MAX_MAGNITUDE).any():
            raise InputError("a number in it reaches 2^53")
        values[id(node)] = value
    return values[id(tree)]


def _apply(rule: str, words: list[str], operands: list[_Value]) -> Any:
    word = words[0]
    if word in _CONNECTIVES:
        return _CONNECTIVES[word](*map(_truth, operands))
    if word in ("not", "!"):
        return ~_truth(operands[0])
    # A comparison counts as 0 or 1 in arithmetic: (x == 0) + (y == 0) >= 1.
    numbers = [operand.astype(np.float64, copy=False) for operand in operands]
    match rule:
        case "number":
            return np.float64(word)
        case "prefix":
            return -numbers[0]
        case "infix":
            return _ARITHMETIC[word](*numbers)
        case "comparison":
            links = zip(words, pairwise(numbers), strict=True)
            return functools.reduce(operator.and_, (_COMPARISONS[s](*pair) for s, pair in links))
    return _call(word, numbers)


def _call(name: str, numbers: list[_Value]) -> Any:
    if name not in _FUNCTIONS:
        raise unknown("function", name, _FUNCTIONS)
    if (len(numbers) == 1) != (name == "abs"):
        raise InputError(
            f"{name} takes {'one argument' if name == 'abs' else 'two or more arguments'}"
        )
    match name:
        case "abs":
            return np.abs(numbers[0])
        case "min" | "max":
            return functools.reduce(np.minimum if name == "min" else np.maximum, numbers)
        case "all_equal":
            return functools.reduce(operator.and_, (a == b for a, b in pairwise(numbers)))
    if len(numbers) > MAX_STREAMS:
        raise InputError(f"all_different takes at most {MAX_STREAMS} arguments")
    differ = _COMPARISONS["!="]
    return functools.reduce(operator.and_, (differ(a, b) for a, b in combinations(numbers, 2)))


def _truth(value: _Value) -> _Value:
    if value.dtype != np.bool_:
        raise InputError("a number stands where a truth value must; compare it, as in 'x == 1'")
    return value
