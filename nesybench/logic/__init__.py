"""LTLf: syntax, specifications and the crisp semantics."""

from nesybench.logic.crisp import satisfies
from nesybench.logic.formula import (
    Always,
    And,
    Atom,
    Constant,
    Eventually,
    Formula,
    Iff,
    Implies,
    Last,
    Next,
    Not,
    Or,
    Release,
    StrongRelease,
    Until,
    WeakNext,
    WeakUntil,
    atoms_of,
    subformulas,
)
from nesybench.logic.generate import random_formula
from nesybench.logic.parser import TEMPLATES, parse
from nesybench.logic.recurrence import Algebra, Recurrence
from nesybench.logic.spec import Spec

__all__ = [
    "TEMPLATES",
    "Algebra",
    "Always",
    "And",
    "Atom",
    "Constant",
    "Eventually",
    "Formula",
    "Iff",
    "Implies",
    "Last",
    "Next",
    "Not",
    "Or",
    "Recurrence",
    "Release",
    "Spec",
    "StrongRelease",
    "Until",
    "WeakNext",
    "WeakUntil",
    "atoms_of",
    "parse",
    "random_formula",
    "satisfies",
    "subformulas",
]
