import itertools
import random

import numpy as np
import pytest

from nesybench import Spec, Unsupported
from nesybench.automata import ClassAutomaton, automata_of, class_automaton, factorise
from nesybench.logic import random_formula
from support.enumeration import letters, streams

GROUPS = streams(x=3, y=2)
PREDICATES = {"p": "x > y", "q": "x + y == 2"}


def values_of(automaton, spec, letter):
    holds = dict(zip(spec.class_atoms, letter, strict=True))
    return [
        [holds[atom] for atom in atoms].index(True) if len(atoms) > 1 else int(holds[atoms[0]])
        for atoms in automaton.variables
    ]


@pytest.mark.parametrize("seed", range(25))
def test_it_is_the_minimal_automaton_of_the_crisp_semantics(seed):
    formula = random_formula(random.Random(seed), ["x0", "x1", "y1", "a", "p", "q"], 12)
    spec = Spec(formula, ["y0", "a", "x2", "x0", "x1", "y1"], GROUPS, PREDICATES)
    automaton = class_automaton(spec)
    alphabet = letters(spec)
    states = range(len(automaton.roots))
    values = [values_of(automaton, spec, letter) for letter in alphabet]
    table = np.array([[automaton.step(state, v) for v in values] for state in states])
    accepting = np.array(automaton.accepting)

    words = np.random.default_rng(seed).integers(len(alphabet), size=(300, 6))
    reached = np.zeros(len(words), dtype=int)
    for time in range(6):
        reached = table[reached, words[:, time]]
        assert (accepting[reached] == spec.satisfied(alphabet[words[:, : time + 1]])).all()

    seen = {0}
    distinct = accepting[:, None] != accepting
    for _ in states:
        seen.update(table[list(seen)].ravel())
        distinct |= distinct[table[:, None], table[None]].any(axis=2)
    assert seen == set(states)
    assert all(distinct[pair] for pair in itertools.combinations(states, 2))

    for index, (variable, children) in enumerate(automaton.nodes):
        assert len(set(children)) > 1
        assert all(c < index and automaton.nodes[c][0] > variable for c in children if c >= 0)


@pytest.mark.parametrize("formula", ["F(x0 & x1)", "F(!y0 & !y1)", "F(p & x0)"])
def test_letters_that_cannot_occur_leave_no_state(formula):
    assert class_automaton(Spec(formula, None, GROUPS, PREDICATES)).accepting == (False,)


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("F x0 & F y0 & F a", 3),
        ("F x0 & F y0 & F x1", 2),
        ("F x0 & F y0 & F p", 1),
        ("G((x0 -> F x1) & (a -> F b))", 2),
        ("!F(x0 | y0 | a)", 3),
        ("(F x0 & G a) -> X(y0 | F b)", 4),
        ("G(x0 | y0)", 1),
        ("x0 U y0", 1),
    ],
)
def test_a_formula_splits_wherever_no_variable_is_shared(formula, parts):
    factor = factorise(Spec(formula, None, GROUPS, PREDICATES))
    assert len(list(automata_of(factor))) == parts
    assert isinstance(factor, ClassAutomaton) == (parts == 1)


def test_a_diagram_past_the_budget_is_refused(monkeypatch):
    monkeypatch.setattr("nesybench.automata.multiway.MAX_BRANCHES", 100)
    with pytest.raises(Unsupported, match="100 branches"):
        class_automaton(Spec("F p", groups=streams(x=20, y=20), predicates={"p": "x == y"}))
