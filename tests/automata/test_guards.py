import shutil
from functools import cache
from itertools import product
from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest

from nesybench import InputError, Unsupported
from nesybench.automata import compile_automaton, draw, edges_of, to_graph
from nesybench.logic import And, Atom, Not, Or, parse, satisfies
from support.automata import PAPER, all_traces, generated, responses

ATOMS = ("a", "b", "c", "d")
LETTERS = all_traces(1, 4)


def truth_table(guard):
    return satisfies(guard, ATOMS, LETTERS, None)


def written(condition, atoms=ATOMS):
    """The canonical form of a propositional formula: the guard on the loop of `G condition`."""
    return edges_of(compile_automaton(f"G({condition})", atoms, "built-in"))[0].guard


def leaves(guard):
    if isinstance(guard, Atom):
        return [guard.name]
    return [name for child in guard.children for name in leaves(child)]


@cache
def read_once_functions(atoms):
    """The truth table, as bits, of every formula that reads each of `atoms` just once."""
    if len(atoms) == 1:
        (atom,) = atoms
        return {bits(truth_table(Atom(atom))), bits(~truth_table(Atom(atom)))}
    found = set()
    for sides in product([0, 1], repeat=len(atoms)):
        left, right = (
            frozenset(a for a, s in zip(sorted(atoms), sides, strict=True) if s == side)
            for side in (0, 1)
        )
        if left and right:
            for f, g in product(read_once_functions(left), read_once_functions(right)):
                found |= {f & g, f | g}
    return found


def bits(table):
    return sum(1 << index for index in np.flatnonzero(table).tolist())


def from_bits(function):
    cubes = (
        " & ".join(a if true else f"!{a}" for a, true in zip(ATOMS, letter[0], strict=True))
        for index, letter in enumerate(LETTERS)
        if function >> index & 1
    )
    return " | ".join(cubes)


def test_each_letter_meets_the_guard_of_its_own_edge_only():
    for formula in generated(60, ATOMS, 14):
        automaton = compile_automaton(formula, ATOMS, "built-in")
        for edge in edges_of(automaton):
            taken = [automaton.step(edge.source, letter[0]) == edge.target for letter in LETTERS]
            assert any(taken)
            assert truth_table(edge.guard).tolist() == taken, formula


def test_every_read_once_function_is_written_with_each_atom_once():
    functions = read_once_functions(frozenset(ATOMS))
    assert len(functions) == 832  # 52 series-parallel networks on four edges, in 16 polarities
    for function in sorted(functions):
        guard = written(from_bits(function))
        assert bits(truth_table(guard)) == function
        assert sorted(leaves(guard)) == list(ATOMS)


def test_other_functions_become_irredundant_sums_of_primes():
    rng = Random(0)
    sums = 0
    for function in rng.sample(range(1, 2**16 - 1), 150):
        guard = written(from_bits(function))
        assert bits(truth_table(guard)) == function
        if len(leaves(guard)) == len(set(leaves(guard))):
            continue
        sums += 1
        assert isinstance(guard, Or)
        for cube in guard.operands:
            others = Or(tuple(other for other in guard.operands if other is not cube))
            assert bits(truth_table(others)) != function
            for literal in cube.operands if isinstance(cube, And) else ():
                assert isinstance(literal.operand if isinstance(literal, Not) else literal, Atom)
                wider = And(tuple(other for other in cube.operands if other is not literal))
                assert bits(truth_table(wider)) & ~function
    assert sums > 100


@pytest.mark.parametrize(
    ("condition", "atoms", "expected"),
    [
        ("(z3 & !x3) | !(y2 -> x3)", ("x3", "y2", "z3"), "!x3 & (y2 | z3)"),
        ("!y5 | (x3 & y2) | (x3 & z3)", ("x3", "y2", "y5", "z3"), "(x3 & (y2 | z3)) | !y5"),
        ("a <-> b", "ab", "(!a & !b) | (a & b)"),
        ("a <-> b", "ba", "(!b & !a) | (b & a)"),
        ("(a & b) | (!a & c) | (b & c)", "abc", "(!a & c) | (a & b)"),
        ("a | !a", "a", "true"),
    ],
)
def test_canonical_forms(condition, atoms, expected):
    assert written(condition, tuple(atoms)) == parse(expected)


def test_a_read_once_guard_is_factored_without_expanding_it():
    condition = " & ".join(f"(a{i} | b{i})" for i in range(200))
    assert written(condition, None) == parse(condition)


@pytest.mark.parametrize(
    "formula",
    [responses(8), *(" <-> ".join(f"a{i}" for i in range(count)) for count in (14, 40))],
    ids=["edges", "literals", "cubes"],
)
def test_too_many_edges_or_cubes_are_refused(formula):
    automaton = compile_automaton(formula, translator="built-in")
    with pytest.raises(Unsupported, match="20,000 edges"):
        edges_of(automaton)


def test_the_graph_holds_states_and_guards():
    graph = to_graph(compile_automaton("G(a -> F b)"))
    assert dict(graph.nodes(data="accepting")) == {0: True, 1: False}
    assert {(s, t): str(guard) for s, t, guard in graph.edges(data="guard")} == {
        (0, 0): "!a | b",
        (0, 1): "a & !b",
        (1, 0): "b",
        (1, 1): "!b",
    }


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_a_picture_shows_each_guard_as_text(tmp_path):
    name = 'say "hi" \\N'
    draw(compile_automaton(Atom(name)), tmp_path / "a.SVG")
    texts = ElementTree.parse(tmp_path / "a.SVG").iterfind(".//{*}text")
    assert {text.text for text in texts} == {"0", "1", "2", name, f"!{name}", "true"}


def test_drawing_without_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    automaton = compile_automaton("F a")
    draw(automaton, tmp_path / "a.dot")
    assert '0 -> 1 [label="a"]' in (tmp_path / "a.dot").read_text()
    with pytest.raises(InputError, match="needs Graphviz"):
        draw(automaton, tmp_path / "a.png")
    with pytest.raises(InputError, match="must end in"):
        draw(automaton, tmp_path / "a.docx")
    with pytest.raises(InputError, match="397 edges"):
        draw(compile_automaton(PAPER["set2-c8"][0]), tmp_path / "a.svg")
