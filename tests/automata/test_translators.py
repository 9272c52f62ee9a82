import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest

from nesybench import InputError, Unsupported
from nesybench.automata import compile_automaton, edges_of, progression
from nesybench.logic import satisfies
from support.automata import PAPER, PAPER_ATOMS, all_traces, generated, responses

needs_mona = pytest.mark.skipif(not shutil.which("mona"), reason="MONA is not installed")
each_translator = pytest.mark.parametrize(
    "translator", ["built-in", pytest.param("mona", marks=needs_mona)]
)
ATOMS = ("a", "b", "c")


def test_accepts_just_the_traces_that_satisfy_the_formula():
    for formula in generated(80, ATOMS[:2], 12):
        automaton = compile_automaton(formula, ATOMS[:2], "built-in")
        for length in range(1, 6):
            traces = all_traces(length, 2)
            expected = satisfies(formula, ATOMS[:2], traces, None).tolist()
            assert list(map(automaton.accepts, traces.tolist())) == expected, formula


def test_every_state_is_reachable_and_no_two_are_equivalent():
    letters = all_traces(1, 3)[:, 0].tolist()
    for formula in generated(120, ATOMS, 14, seed=1):
        automaton = compile_automaton(formula, ATOMS, "built-in")
        table = [[automaton.step(s, letter) for letter in letters] for s in automaton.states]
        assert all(any(s in row for row in table[:s]) for s in automaton.states[1:]), formula

        pairs = set(map(frozenset, combinations(automaton.states, 2)))
        apart = {pair for pair in pairs if sum(automaton.accepting[s] for s in pair) == 1}
        while found := {
            pair
            for pair in pairs - apart
            if not apart.isdisjoint(map(frozenset, zip(*(table[s] for s in pair), strict=True)))
        }:
            apart |= found
        assert apart == pairs, formula


def test_the_diagram_is_reduced_and_ordered():
    for formula in generated(100, ATOMS, 16, seed=2):
        automaton = compile_automaton(formula, ("c", "unused", "a", "b"), "built-in")
        nodes = automaton.nodes
        assert len(set(nodes)) == len(nodes)
        for index, (atom, low, high) in enumerate(nodes):
            assert low != high
            assert max(low, high) < index
            assert all(nodes[child][0] > atom for child in (low, high) if child >= 0)
        used = {*automaton.roots, *(child for node in nodes for child in node[1:])}
        assert used >= set(range(len(nodes)))


@needs_mona
def test_both_translators_give_the_identical_automaton():
    atoms = ("d", "Last_seen", "unused", "a", "true_alarm")
    for formula in generated(300, ["a", "Last_seen", "true_alarm", "d"], 18, seed=3):
        by_mona = compile_automaton(formula, atoms, "mona")
        assert by_mona == compile_automaton(formula, atoms, "built-in"), formula


@needs_mona
def test_parallel_mona_runs_keep_their_own_files():
    formulas = generated(40, ATOMS, 10, seed=4)
    with ThreadPoolExecutor(8) as pool:
        automata = list(pool.map(lambda f: compile_automaton(f, ATOMS, "mona"), formulas))
    assert automata == [compile_automaton(f, ATOMS, "built-in") for f in formulas]


@each_translator
@pytest.mark.parametrize("name", PAPER)
def test_sizes_of_the_papers_automata(name, translator):
    formula, states, edges = PAPER[name]
    automaton = compile_automaton(formula, PAPER_ATOMS, translator)
    assert (len(automaton.states), len(edges_of(automaton))) == (states, edges)


@each_translator
@pytest.mark.parametrize(
    ("formula", "accepting"),
    [
        ("true", (True,)),
        ("false", (False,)),
        ("G(F on & F !on) & F true", (False,)),
        ("(!c & c) & a", (False,)),
        ("last", (True, True, False)),
        ("X X X X X X X X a", (False,) * 10 + (True,)),
        ("G " * 60 + "a", (True, False)),
        (" <-> ".join(["a"] * 61), (False, False, True)),
        (responses(30) + " & false", (False,)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_degenerate_and_deep_formulas(formula, accepting, translator):
    assert compile_automaton(formula, translator=translator).accepting == accepting


@each_translator
def test_a_million_edges_share_a_small_diagram(translator):
    automaton = compile_automaton(responses(10), translator=translator)
    assert (len(automaton.states), len(automaton.nodes)) == (1024, 10_240)


@pytest.mark.parametrize("operator", ["U", "W", "R", "M"])
def test_chains_stay_linear(operator):
    chain = f" {operator} ".join(f"a{i}" for i in range(40))
    assert len(compile_automaton(chain, translator="built-in").states) == 41


def test_a_thousand_constraints_with_a_small_automaton():
    formula = " & ".join(f"G(a{i} -> !b{i})" for i in range(1000))
    automaton = compile_automaton(formula, translator="built-in")
    assert automaton.accepting == (True, False)
    assert automaton.accepts([[True, False] * 1000])
    assert not automaton.accepts([[True, False] * 999 + [True, True]])


@pytest.mark.parametrize("formula", [responses(13), "G(a -> " + "X " * 40 + "b)"], ids=len)
def test_the_refusal_is_the_same_with_and_without_mona(formula):
    reasons = set()
    for translator in (None, "built-in"):
        with pytest.raises(Unsupported, match="5,000 states") as refusal:
            compile_automaton(formula, translator=translator)
        reasons.add(str(refusal.value))
    assert len(reasons) == 1


def test_results_and_refusals_are_remembered(monkeypatch):
    large = "F(a & " + "X " * 30 + "b)"
    first = compile_automaton("F remembered", translator="built-in")
    with pytest.raises(Unsupported):
        compile_automaton(large, translator="built-in")
    monkeypatch.delattr(progression, "translate")
    assert compile_automaton("F remembered", translator="built-in") is first
    with pytest.raises(Unsupported):
        compile_automaton(large, translator="built-in")


def test_without_mona(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert compile_automaton("F no_mona").accepting == (False, True)
    with pytest.raises(InputError, match="MONA is not installed"):
        compile_automaton("F no_mona", translator="mona")


def test_a_failing_mona_leaves_the_work_to_the_built_in_translator(monkeypatch, tmp_path):
    (tmp_path / "mona").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "mona").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert compile_automaton("F bad_mona").accepting == (False, True)
    with pytest.raises(Unsupported, match="MONA"):
        compile_automaton("F bad_mona", translator="mona")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("F door", ["doors"]), "did you mean 'doors'"),
        (("F a", ["a", "a"]), "listed 2 times"),
        (("F a", None, "builtin"), "did you mean 'built-in'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        compile_automaton(*arguments)


def test_live_states_leave_out_the_rejecting_sink():
    assert compile_automaton("a U b").live_states() == [0, 2]
    assert compile_automaton("F(a & !a)").live_states() == []


@needs_mona
def test_mona_needs_no_sympy_and_leaves_the_library_as_it_was():
    program = """
import sys, types
from nesybench.automata import compile_automaton
assert len(compile_automaton("F a", translator="mona").states) == 2
assert not {"sympy", "ltlf2dfa.ltlf2dfa"} & set(sys.modules)

# The real runner writes inside its own package, so a mock takes its place.
from ltlf2dfa.ltlf import LTLfTrue
sys.modules["ltlf2dfa.ltlf2dfa"] = types.SimpleNamespace(to_dfa=lambda formula, raw: raw)
assert LTLfTrue().to_dfa(mona_dfa_out=True) is True
"""
    subprocess.run([sys.executable, "-c", program], check=True)
