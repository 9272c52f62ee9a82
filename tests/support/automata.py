"""Formulas with published automaton sizes, and generated ones."""

from functools import cache
from itertools import product
from random import Random

import numpy as np

from nesybench.logic import random_formula


def precedence(a, b):
    return f"((!{b} U {a}) | G !{b})"


def responses(count):
    return " & ".join(f"G(a{i} -> F b{i})" for i in range(count))


SET1 = ["G(x0 -> F y1)", "G((y2 | z3) -> !F x3)", "G(x4 -> X y5)", "G((x6 | y5) -> !X z7)"]
SET2 = [precedence("x0", "y1"), "G(X(y0 | z2) -> x3)", "(F x4 -> F y5)", "(F(x6 | y4) -> !F z7)"]
PAPER_ATOMS = [f"{stream}{index}" for stream in "xyz" for index in range(8)]

# Each of the paper's formulas, with the states and edges of its minimal DFA.
PAPER = {
    "set1-c2": (SET1[0], 2, 4),
    "set1-c4": (" & ".join(SET1[:2]), 5, 17),
    "set1-c6": (" & ".join(SET1[:3]), 9, 57),
    "set1-c8": (" & ".join(SET1), 17, 161),
    "set2-c2": (SET2[0], 3, 5),
    "set2-c4": (" & ".join(SET2[:2]), 5, 16),
    "set2-c6": (" & ".join(SET2[:3]), 13, 82),
    "set2-c8": (" & ".join(SET2), 37, 397),
    "c4-len": ("G(x0 -> F y1) & G(y2 -> F z3)", 4, 16),
    "c8-len": (
        f"({precedence('x0', 'y1')} & {precedence('y2', 'z3')})"
        f" | ({precedence('z4', 'x5')} & {precedence('x6', 'y7')})",
        17,
        97,
    ),
}


def generated(count, atoms, largest, seed=0):
    rng = Random(seed)
    return [random_formula(rng, atoms, rng.randint(1, largest)) for _ in range(count)]


@cache
def all_traces(length, atoms):
    """(traces, length, atoms): every Boolean trace of that shape."""
    return np.array(list(product([False, True], repeat=length * atoms))).reshape(-1, length, atoms)
