"""Text to syntax tree and back, and the limits on a formula."""

import pickle
from dataclasses import FrozenInstanceError
from random import Random

import pytest

from nesybench import InputError
from nesybench.logic import (
    Always,
    And,
    Atom,
    Constant,
    Eventually,
    Implies,
    Last,
    Not,
    Or,
    Until,
    WeakNext,
    atoms_of,
    parse,
    random_formula,
    subformulas,
)
from nesybench.logic.formula import MAX_DEPTH, MAX_SIZE
from nesybench.logic.parser import MAX_CHARACTERS

a, b, c = map(Atom, "abc")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("G(a -> F b)", Always(Implies(a, Eventually(b)))),
        ("!a U b | c", Or((Until(Not(a), b), c))),
        ("a & b & c", And((a, b, c))),
        ("WX last", WeakNext(Last())),
        ("true | False", Or((Constant(True), Constant(False)))),
        ("\ta\r\n&\u00a0b ", And((a, b))),
    ],
)
def test_trees(text, tree):
    assert parse(text) == tree


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("a -> b -> c", "a -> (b -> c)"),
        ("a <-> b <-> c", "a <-> (b <-> c)"),
        ("a U b W c R d M e", "a U (b W (c R (d M e)))"),
        ("a <-> b -> c | d & e U f", "a <-> (b -> (c | (d & (e U f))))"),
        ("a U b & c | d -> e <-> f", "((((a U b) & c) | d) -> e) <-> f"),
        ("G a U X b", "(G a) U (X b)"),
        ("!F !a & b", "(!(F(!a))) & b"),
        ("response(a | b, X c)", "G((a | b) -> F X c)"),
        ("response(b, a)", "G(b -> F a)"),
    ],
)
def test_grouping(text, grouped):
    assert parse(text) == parse(grouped)


def test_formulas_that_differ_are_unequal():
    texts = ["(a -> b) -> c", "a -> b -> c", "a & (b & c)", "a & b & c", "a U b", "a W b", "X a"]
    assert len({parse(text) for text in [*texts, "WX a"]}) == len(texts) + 1


@pytest.mark.parametrize(
    "name", ["Door", "last_seen", "true_alarm", "falsehood", "Go", "Fa", "X1", "WXY", "_x", "tür"]
)
def test_names_that_begin_like_keywords_are_atoms(name):
    assert parse(f"F({name} & !Lock)") == Eventually(And((Atom(name), Not(Atom("Lock")))))


def test_printing_and_pickling_give_the_same_tree():
    rng = Random(0)
    for _ in range(300):
        formula = random_formula(rng, ["a", "Go", "x_1"], rng.randint(1, 30))
        for copy in (parse(str(formula)), pickle.loads(pickle.dumps(formula))):
            assert copy == formula
            assert hash(copy) == hash(formula)


def test_a_tree_is_immutable():
    with pytest.raises(FrozenInstanceError):
        parse("F a").operand = b


def test_each_subformula_comes_once_after_its_children():
    formula = parse("F b & (a U F b)")
    assert list(map(str, subformulas(formula))) == ["b", "F b", "a", "a U F b", "F b & (a U F b)"]
    assert atoms_of(formula) == ("b", "a")


@pytest.mark.parametrize(
    ("text", "place", "found"),
    [
        ("", "line 1, column 1", "end of formula"),
        ("G(a -> ", "line 1, column 7", "end of formula"),
        ("a && b", "line 1, column 4", "'&'"),
        ("a b", "line 1, column 3", "'b'"),
        ("a &\n  b)", "line 2, column 4", "')'"),
        ("a → b", "line 1, column 3", "'→'"),
        ("U a", "line 1, column 1", "'U'"),
    ],
)
def test_a_syntax_error_names_the_place(text, place, found):
    with pytest.raises(InputError) as caught:
        parse(text)
    assert str(caught.value).startswith(f"syntax error at {place}: unexpected {found}\n")


def test_the_caret_stands_under_the_fault_in_a_long_line():
    with pytest.raises(InputError) as caught:
        parse("a & " * 100 + "? & b" * 100)
    _, excerpt, caret = str(caught.value).split("\n")
    assert caret.index("^") == excerpt.index("?")
    assert len(excerpt) < 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("respons(a, b)", "did you mean 'response'"),
        ("response(a)", "response takes 2 argument"),
        ("GF(a)", "put a space between operators"),
    ],
)
def test_a_bad_template_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_the_deepest_formula_can_be_printed_compared_and_pickled():
    text = "X " * (MAX_DEPTH - 1) + "a"
    formula = parse(text)
    assert (formula.depth, str(formula)) == (MAX_DEPTH, text)
    assert pickle.loads(pickle.dumps(formula)) == formula


def test_parentheses_and_long_conjunctions_are_not_nesting():
    assert parse("(" * 5_000 + "a" + ")" * 5_000) == a
    assert parse("(" * 500 + "a" + " & b)" * 500).depth == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X " * MAX_DEPTH + "a", "more than 200 levels"),
        ("!" * 20_000 + "a", "more than 200 levels"),
        ("a U " * 5_000 + "a", "more than 200 levels"),
        ("exactly2(" * 12 + "a" + ")" * 12, f"more than {MAX_SIZE:,} operators"),
        ("a" * (MAX_CHARACTERS + 1), "longer than 500,000 characters"),
    ],
    ids=["one too deep", "prefixes", "chain", "templates", "characters"],
)
def test_a_formula_past_a_limit_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[](a -> b)", "write G"),
        ("a U <> b", "write F"),
        ("a => b", "write ->"),
        ("a <=> b", "write <->"),
        ("G ~a", "write !"),
        ("a and b", "write &"),
        ("a || b", "write |"),
        ("X[!] a", "WX the weak"),
        ("F[0,3] a", "no bounds"),
        ("GF a", "G F a"),
        ("a ~> b", "G(a -> F b)"),
        ("a |=> b", "a -> X b"),
        ("¬a ∧ b", "write !"),
        ("X! a", "strong next"),
        ("eventually(a)", "write F"),
        ("always a", "write G"),
        ("a until b", "write U"),
        ("next & (a b)", "^"),
        ("G(a -> Y b)", "no past operators"),
        ("G(WX a -> band", "^"),
    ],
)
def test_other_notations_are_translated(text, advice):
    with pytest.raises(InputError) as caught:
        parse(text)
    assert advice in str(caught.value).splitlines()[-1]
