"""Interval relations between events, and the LTLf formula that says the same.

An event is an atom that holds on exactly one run of consecutive instants.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from nesybench.errors import InputError, unknown
from nesybench.logic.formula import (
    Always,
    And,
    Atom,
    Constant,
    Formula,
    Implies,
    Next,
    Not,
    Or,
    Until,
    WeakUntil,
    atoms_of,
)
from nesybench.logic.parser import MAX_CHARACTERS, parse, substitute, syntax_error

# LTLf counts with one nested X per instant, and a formula's depth is limited.
MAX_DURATION = 150

# Allen's strict relations, given that a and b each have one run.
_ALLEN = {
    "before": "F(a & X(!a & !b & X F b))",
    "after": "F(b & X(!a & !b & X F a))",
    "meets": "F(a & !b & X(!a & b))",
    "overlaps": "F(a & !b & X(a & b)) & F(a & b & X(!a & b))",
    "starts": "G(a -> b) & (!b U a) & F(!a & b)",
    "finishes": "G(a -> b) & F(b & !a) & G(a -> WX(a | !b))",
    "during": "F(b & !a & X a) & F(a & X(b & !a))",
    "contains": "F(a & !b & X b) & F(b & X(a & !b))",
    "equals": "G(a <-> b)",
}
_CONVERSES = {
    "met_by": "meets",
    "overlapped_by": "overlaps",
    "started_by": "starts",
    "finished_by": "finishes",
}

_GRAMMAR = r"""
?start: implies
?implies: disjunction | disjunction "->" implies
?disjunction: conjunction ("|" conjunction)*
?conjunction: negation ("&" negation)*
?negation: primary | "!" negation -> negation_of
?primary: call -> relation
    | call COMPARISON NUMBER -> duration
    | "(" implies ")"
call: NAME "(" NAME ("," NAME)* ")"
COMPARISON: /[<>=!]=|[<>]/
NUMBER: /[0-9]+(\.[0-9]+)?/
NAME: /[^\W\d]\w*/
%ignore /\s+/
"""


@dataclass(frozen=True)
class Relation:
    """One of Allen's relations, read as "first NAME second"."""

    name: str
    first: str
    second: str

    @property
    def events(self) -> tuple[str, ...]:
        return self.first, self.second

    def formula(self) -> Formula:
        events = {"a": Atom(self.first), "b": Atom(self.second)}
        return substitute(parse(_ALLEN[self.name]), events)


@dataclass(frozen=True)
class Duration:
    """The event lasts from `shortest` to `longest` instants, both included."""

    event: str
    shortest: int
    longest: float = math.inf

    @property
    def events(self) -> tuple[str, ...]:
        return (self.event,)

    def formula(self) -> Formula:
        bounds = [self._at_least(self.shortest)] if self.shortest > 1 else []
        if self.longest < math.inf:
            bounds.append(Not(self._at_least(int(self.longest) + 1)))
        return And(tuple(bounds)) if len(bounds) > 1 else (*bounds, Constant(True))[0]

    def _at_least(self, instants: int) -> Formula:
        event = Atom(self.event)
        still: Formula = event
        for _ in range(instants - 1):
            still = Next(still)
        # Counting from the first instant alone keeps the automaton linear in `instants`.
        return Until(Not(event), And((event, still)))


type Condition = Relation | Duration


@dataclass(frozen=True)
class Relations:
    """A Boolean combination of conditions: each atom of `skeleton` is a key of `conditions`."""

    text: str = field(compare=False)
    skeleton: Formula
    conditions: Mapping[str, Condition] = field(compare=False)

    @property
    def events(self) -> tuple[str, ...]:
        """The atoms that are events, in order of first use."""
        named = (event for condition in self.conditions.values() for event in condition.events)
        return tuple(dict.fromkeys(named))

    def occurrence(self) -> Formula:
        """Every event has exactly one run."""
        runs = [
            Until(Not(event), And((event, WeakUntil(event, Always(Not(event))))))
            for event in map(Atom, self.events)
        ]
        return And(tuple(runs)) if len(runs) > 1 else runs[0]

    def formula(self, holds: bool = True) -> Formula:
        """Every event has exactly one run, and the relations hold, or fail to."""
        parts = {key: condition.formula() for key, condition in self.conditions.items()}
        body = substitute(self.skeleton, parts)
        return And((self.occurrence(), body if holds else Not(body)))


@v_args(inline=True)
class _Builder(Transformer[Token, Formula]):
    """Builds the skeleton. An atom's name spells out its condition, for `_condition` to read."""

    def call(self, *words: Token) -> list[str]:
        name, *events = map(str, words)
        names = [*_ALLEN, *_CONVERSES, "duration"]
        if name not in names:
            raise unknown("relation", name, names)
        count = 1 if name == "duration" else 2
        if len(events) != count:
            raise InputError(f"{name} takes {count} event(s), not {len(events)}")
        return [name, *events]

    def relation(self, call: list[str]) -> Formula:
        name, *events = call
        if name == "duration":
            raise InputError(f"compare a duration with a number, as in duration({events[0]}) >= 3")
        if name in _CONVERSES:
            name, events = _CONVERSES[name], events[::-1]
        return Atom(" ".join([name, *events]))

    def duration(self, call: list[str], comparison: Token, number: Token) -> Formula:
        if call[0] != "duration":
            raise InputError(f"only a duration can be compared with a number, not {call[0]}")
        if not float(number).is_integer() or float(number) > MAX_DURATION:
            raise InputError(
                f"a duration is a whole number of instants up to {MAX_DURATION}, not {number[:20]}"
            )
        n = int(float(number))
        bounds = {"<": [0, n - 1], "<=": [0, n], ">": [n + 1], ">=": [n]}.get(comparison, [n, n])
        condition = Atom(" ".join([*call, *map(str, bounds)]))
        return Not(condition) if comparison == "!=" else condition

    def negation_of(self, operand: Formula) -> Formula:
        return Not(operand)

    def conjunction(self, *operands: Formula) -> Formula:
        return And(operands)

    def disjunction(self, *operands: Formula) -> Formula:
        return Or(operands)

    def implies(self, premise: Formula, conclusion: Formula) -> Formula:
        return Implies(premise, conclusion)


def _condition(key: str) -> Condition:
    name, event, *rest = key.split()
    return Duration(event, *map(int, rest)) if name == "duration" else Relation(name, event, *rest)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def parse_relations(text: str) -> Relations:
    """Read text such as `before(a, b) & duration(a) >= 3`. A syntax error shows the place."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the relations are longer than {MAX_CHARACTERS:,} characters")
    try:
        skeleton = _parser().parse(text)
    except UnexpectedInput as error:
        raise syntax_error(text, error) from None
    assert isinstance(skeleton, Formula)
    return Relations(text, skeleton, {key: _condition(key) for key in atoms_of(skeleton)})
