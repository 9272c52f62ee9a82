"""The immutable syntax tree of LTLf."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from nesybench.errors import InputError

# The depth limit lets any code recurse over a formula within Python's default stack.
MAX_DEPTH = 200
MAX_SIZE = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A node. `size` counts the nodes below and including it, `depth` the levels."""

    size: int = field(init=False)
    depth: int = field(init=False)
    _hash: int = field(init=False)

    def __post_init__(self) -> None:
        size = 1 + sum(child.size for child in self.children)
        depth = 1 + max((child.depth for child in self.children), default=0)
        if depth > MAX_DEPTH:
            raise InputError(f"the formula is nested more than {MAX_DEPTH} levels deep")
        if size > MAX_SIZE:
            raise InputError(f"the formula has more than {MAX_SIZE:,} operators and atoms")
        vars(self).update(size=size, depth=depth, _hash=hash((type(self), self._arguments)))

    @property
    def children(self) -> tuple[Formula, ...]:
        return ()

    @property
    def _arguments(self) -> tuple[Any, ...]:
        names: tuple[str, ...] = self.__match_args__
        return tuple(getattr(self, name) for name in names)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and self._hash == other._hash
            and self._arguments == other._arguments
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A stored hash would be wrong in another process.
        return type(self), self._arguments

    def __repr__(self) -> str:
        return f"parse({str(self)!r})"

    def __str__(self) -> str:
        parts = [
            f"({child})" if isinstance(child, Binary | Junction) else str(child)
            for child in self.children
        ]
        match self:
            case Atom(name):
                return name
            case Constant(value):
                return "true" if value else "false"
            case Unary():
                space = "" if isinstance(self, Not) or parts[0].startswith("(") else " "
                return f"{self.symbol}{space}{parts[0]}"
            case Binary() | Junction():
                return f" {self.symbol} ".join(parts)
        return "last"


@dataclass(frozen=True, eq=False, repr=False)
class Atom(Formula):
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Formula):
    value: bool


class Last(Formula):
    """True at a trace's last instant only."""


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Formula):
    symbol: ClassVar[str]
    operand: Formula

    @property
    def children(self) -> tuple[Formula, ...]:
        return (self.operand,)


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Formula):
    symbol: ClassVar[str]
    left: Formula
    right: Formula

    @property
    def children(self) -> tuple[Formula, ...]:
        return (self.left, self.right)


@dataclass(frozen=True, eq=False, repr=False)
class Junction(Formula):
    """One or more operands, combined from the left: `(a & b) & c` is `a & b & c`."""

    symbol: ClassVar[str]
    operands: tuple[Formula, ...]

    def __post_init__(self) -> None:
        if not self.operands:
            raise InputError(f"{type(self).__name__} needs at least one operand")
        first, *rest = self.operands
        leading = first.children if type(first) is type(self) else (first,)
        vars(self).update(operands=(*leading, *rest))
        super().__post_init__()

    @property
    def children(self) -> tuple[Formula, ...]:
        return self.operands


class And(Junction):
    symbol = "&"


class Or(Junction):
    symbol = "|"


class Not(Unary):
    symbol = "!"


class Next(Unary):
    symbol = "X"


class WeakNext(Unary):
    symbol = "WX"


class Eventually(Unary):
    symbol = "F"


class Always(Unary):
    symbol = "G"


class Implies(Binary):
    symbol = "->"


class Iff(Binary):
    symbol = "<->"


class Until(Binary):
    symbol = "U"


class WeakUntil(Binary):
    symbol = "W"


class Release(Binary):
    symbol = "R"


class StrongRelease(Binary):
    symbol = "M"


UNARY: tuple[type[Unary], ...] = (Not, Next, WeakNext, Eventually, Always)
BINARY: tuple[type[Binary], ...] = (Implies, Iff, Until, WeakUntil, Release, StrongRelease)


def subformulas(formula: Formula) -> Iterator[Formula]:
    """Each distinct subformula once, left to right, children before their parents."""
    seen: set[Formula] = set()
    pending = [(formula, False)]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending.extend((child, False) for child in reversed(node.children))


def atoms_of(formula: Formula) -> tuple[str, ...]:
    """The names of the formula's atoms, in order of first use."""
    return tuple(node.name for node in subformulas(formula) if isinstance(node, Atom))
