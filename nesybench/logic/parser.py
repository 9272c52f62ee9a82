"""Text to syntax tree."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from nesybench.errors import InputError, unknown
from nesybench.logic.advice import notation_advice
from nesybench.logic.formula import (
    BINARY,
    UNARY,
    And,
    Atom,
    Binary,
    Constant,
    Formula,
    Junction,
    Last,
    Or,
    Unary,
    atoms_of,
)
from nesybench.logic.templates import DEFINITIONS

MAX_CHARACTERS = 500_000

_GRAMMAR = r"""
?start: iff
?iff: implies | implies IFF iff -> binary
?implies: disjunction | disjunction IMPLIES implies -> binary
?disjunction: conjunction ("|" conjunction)*
?conjunction: temporal ("&" temporal)*
?temporal: prefixed | prefixed (U | W | R | M) temporal -> binary
?prefixed: primary | (NOT | X | WX | F | G) prefixed -> unary
?primary: NAME -> atom
    | NAME "(" iff ("," iff)* ")" -> template
    | "true"i -> true
    | "false"i -> false
    | "last" -> last
    | "(" iff ")"
IFF: "<->"
IMPLIES: "->"
NOT: "!"
X: "X"
WX: "WX"
F: "F"
G: "G"
U: "U"
W: "W"
R: "R"
M: "M"
NAME: /[^\W\d]\w*/
%ignore /\s+/
"""
_UNARY = {kind.symbol: kind for kind in UNARY}
_BINARY = {kind.symbol: kind for kind in BINARY}


@v_args(inline=True)
class _Builder(Transformer[Token, Formula]):
    """Builds each node as the parser reduces it, so deep input never recurses."""

    def atom(self, name: Token) -> Formula:
        return Atom(str(name))

    def true(self) -> Formula:
        return Constant(True)

    def false(self) -> Formula:
        return Constant(False)

    def last(self) -> Formula:
        return Last()

    def unary(self, symbol: Token, operand: Formula) -> Formula:
        return _UNARY[symbol](operand)

    def binary(self, left: Formula, symbol: Token, right: Formula) -> Formula:
        return _BINARY[symbol](left, right)

    def conjunction(self, *operands: Formula) -> Formula:
        return And(operands)

    def disjunction(self, *operands: Formula) -> Formula:
        return Or(operands)

    def template(self, name: Token, *arguments: Formula) -> Formula:
        if name in TEMPLATES:
            return TEMPLATES[name](*arguments)
        if set(name) <= set("FGWX"):
            raise InputError(f"{name} reads as a name; put a space between operators")
        if advice := notation_advice(name, 0):
            raise InputError(f"{name} is no template; {advice.strip()}")
        raise unknown("template", str(name), TEMPLATES)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def parse(text: str) -> Formula:
    """Read a formula. A syntax error shows the place."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the formula is longer than {MAX_CHARACTERS:,} characters")
    if re.search(r"\bX!\s", text):
        raise InputError("`X! a` is ambiguous: write `X a` for the strong next, or else `X !a`")
    try:
        formula = _parser().parse(text)
    except UnexpectedInput as error:
        raise syntax_error(text, error) from None
    assert isinstance(formula, Formula)
    return formula


def syntax_error(text: str, error: UnexpectedInput) -> InputError:
    place = error.pos_in_stream or 0
    if not isinstance(error, UnexpectedToken):
        found = repr(text[place])
    elif error.token.type == "$END":
        found, place = "end of formula", len(text.rstrip())
    else:
        found = repr(str(error.token))
    lines = text[:place].split("\n")
    before = lines[-1][-40:].replace("\t", " ")
    after = text[place : place + 40].partition("\n")[0]
    return InputError(
        f"syntax error at line {len(lines)}, column {len(lines[-1]) + 1}: unexpected {found}\n"
        f"  {before}{after}\n  {' ' * len(before)}^{notation_advice(text, place)}"
    )


@cache
def _definition(name: str) -> Formula:
    return parse(DEFINITIONS[name])


def _instantiate(name: str, *arguments: Formula | str) -> Formula:
    parameters = sorted(atoms_of(_definition(name)))
    if len(arguments) != len(parameters):
        raise InputError(f"{name} takes {len(parameters)} argument(s), not {len(arguments)}")
    formulas = [parse(given) if isinstance(given, str) else given for given in arguments]
    return substitute(_definition(name), dict(zip(parameters, formulas, strict=True)))


def substitute(formula: Formula, values: Mapping[str, Formula]) -> Formula:
    children = tuple(substitute(child, values) for child in formula.children)
    match formula:
        case Atom(name):
            return values[name]
        case Junction():
            return type(formula)(children)
        case Unary() | Binary():
            return type(formula)(*children)
    return formula


TEMPLATES: Mapping[str, Callable[..., Formula]] = {
    name: partial(_instantiate, name) for name in DEFINITIONS
}
"""The DECLARE templates by name. Each takes formulas or their text: `TEMPLATES["init"]("a")`."""
