"""FuzzyA as LTLZinc runs it: a DFA with fuzzy guards, renormalised at each instant.

Lorello, Lippi and Melacci, "A Neuro-Symbolic Framework for Sequence Classification with Relational
and Temporal Knowledge", IJCAI 2025.
"""

import operator
from collections.abc import Sequence
from itertools import compress

from nesybench import LogicModule, ScanModule, Spec, hookimpl
from nesybench.automata import Edge, compile_automaton, edges_of, fuzzy_advance
from nesybench.engine import Scan, Wire, maximum, minimum, total

EPSILON = 1e-7


def fuzzy_scan(edges: Sequence[Edge], accepting: Sequence[bool], spec: Spec) -> Scan:
    def step(inputs: list[Wire], state: list[Wire]) -> tuple[list[Wire], list[Wire]]:
        state = fuzzy_advance(edges, spec, inputs, operator.add, state)
        state = [minimum(maximum(s, EPSILON), 1 - EPSILON) for s in state]
        mass = total(state)
        state = [s / mass for s in state]
        # Only rounding can take the sum past 1.
        return state, [minimum(total(list(compress(state, accepting))), 1)]

    return Scan(step, inputs=len(spec.atoms), initial=[1.0] + [0.0] * (len(accepting) - 1))


class FuzzyA(ScanModule):
    """Not crisp: the clamp leaks mass into every state, and `|` as a plain sum can multiply it."""

    name = "fuzzya"

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        automaton = compile_automaton(spec.formula, spec.atoms)
        self.scan = fuzzy_scan(edges_of(automaton), automaton.accepting, spec)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [FuzzyA]
