"""The three DiffLTLf modules: the paper's values and laws, and independent evaluators."""

import json
import math
from pathlib import Path
from random import Random

import pytest
import torch
from torch.testing import assert_close

from algorithm1 import Algorithm1
from nesybench import Spec, create_module
from nesybench.logic import random_formula
from support.semantics import godel

SEMANTICS = ["product", "godel", "lukasiewicz"]
CASES = json.loads((Path(__file__).parents[1] / "data/godel_cases.json").read_text())["cases"]
TWO_INSTANTS = {"a": [0.5, 0.4], "b": [0.6, 0.7]}

every_semantics = pytest.mark.parametrize("semantics", SEMANTICS)


def make(semantics, formula, atoms=None, backend=None):
    return create_module(f"diffltlf-{semantics}", Spec(formula, atoms and list(atoms)), backend)


def value(semantics, formula, backend=None, **columns):
    traces = torch.tensor([*columns.values()], dtype=torch.float64).T[None]
    return make(semantics, formula, columns, backend)(traces).item()


def ragged(batch=9, time=6, atoms=3):
    generator = torch.Generator().manual_seed(0)
    traces = torch.rand(batch, time, atoms, dtype=torch.float64, generator=generator)
    return traces, torch.arange(batch) % time + 1


def generated(count):
    rng = Random(count)
    return [random_formula(rng, "abc", rng.randint(2, 16)) for _ in range(count)]


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize(
    ("semantics", "formula", "columns", "expected"),
    [
        ("godel", "a U b", {"a": [0.5, 0.9, 0.2], "b": [0.2, 0.3, 0.8]}, 0.5),
        ("product", "a U b", {"a": [0.5, 0.9, 0.2], "b": [0.2, 0.3, 0.8]}, 0.5216),
        ("lukasiewicz", "a U b", {"a": [0.5, 0.9, 0.2], "b": [0.2, 0.3, 0.8]}, 0.7),
        ("product", "a W b", TWO_INSTANTS, 0.764),
        ("product", "a M b", TWO_INSTANTS, 0.384),
        ("product", "a R b", TWO_INSTANTS, 0.51),
        ("godel", "G(a -> F b)", {"a": [0.8, 0.1, 0.2], "b": [0.1, 0.3, 0.7]}, 0.7),
    ],
)
def test_the_papers_worked_values(semantics, formula, columns, expected, backend):
    assert value(semantics, formula, backend, **columns) == pytest.approx(expected)


@every_semantics
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("!(a & b)", "!a | !b"),
        ("!(a | b)", "!a & !b"),
        ("F a", "true U a"),
        ("G a", "!F !a"),
        ("WX a", "X a | last"),
        ("last", "!X true"),
        ("a R b", "!(!a U !b)"),
        ("a M b", "!(!a W !b)"),
    ],
)
def test_equivalences_of_every_semantics(semantics, left, right):
    assert_close(*(make(semantics, side, "abc")(*ragged(60)) for side in (left, right)))


@pytest.mark.parametrize(
    ("left", "right", "lukasiewicz"),
    [
        ("a W b", "(a U b) | G a", [1, 0.8]),
        ("a M b", "b U (a & b)", [0.2, 0.1]),
        ("a R b", "b W (a & b)", [0.6, 0.5]),
    ],
)
def test_equivalences_of_godel_only(left, right, lukasiewicz):
    assert_close(*(make("godel", side, "abc")(*ragged(60)) for side in (left, right)))
    found = {s: [value(s, side, **TWO_INSTANTS) for side in (left, right)] for s in SEMANTICS}
    assert found["lukasiewicz"] == pytest.approx(lukasiewicz)
    assert abs(found["product"][0] - found["product"][1]) > 0.01


def test_a_formula_is_evaluated_as_written():
    assert value("product", "a & a", a=[0.5]) == 0.25
    assert value("product", "a | !a", a=[0.5]) == 0.75


def test_godel_values_equal_a_published_conformance_checkers():
    assert len(CASES) > 20
    for case in CASES:
        module = make("godel", case["formula"], case["atoms"])
        found = module(torch.tensor([case["trace"]], dtype=torch.float64)).item()
        assert found == pytest.approx(case["value"], abs=1e-8), case["formula"]


def test_godel_values_equal_the_textbook_definition():
    traces, lengths = ragged()
    for formula in generated(100):
        rows = zip(traces.tolist(), lengths.tolist(), strict=True)
        expected = [godel(formula, "abc", trace[:length]) for trace, length in rows]
        assert make("godel", formula, "abc")(traces, lengths).tolist() == pytest.approx(expected)


@every_semantics
def test_the_benchmarks_baseline_computes_the_same(semantics):
    traces, lengths = ragged()
    traces.requires_grad_()
    for formula in generated(60):
        ours = make(semantics, formula, "abc")(traces, lengths)
        theirs = Algorithm1(Spec(formula, list("abc")), semantics)(traces, lengths)
        assert_close(ours, theirs)
        if semantics == "product" and theirs.requires_grad:  # the others differ at ties
            assert_close(*(torch.autograd.grad(side.sum(), traces) for side in (ours, theirs)))


@every_semantics
def test_boolean_traces_get_their_truth(semantics):
    traces, lengths = ragged(48)
    traces = traces.round().float()
    for formula in generated(50):
        module = make(semantics, formula, "abc")
        assert module(traces, lengths).tolist() == module.spec.satisfied(traces, lengths).tolist()


@every_semantics
def test_gradcheck(semantics):
    traces, lengths = ragged(4, 4)
    module = make(semantics, "G(a -> F b) | ((c W X a) <-> (b M WX c))", "abc")
    assert torch.autograd.gradcheck(lambda x: module(x, lengths), traces.requires_grad_())


@every_semantics
@pytest.mark.parametrize(
    ("formula", "columns", "expected"),
    [
        ("G(WX ok)", {"ok": [0.0]}, 1),
        ("G(ping -> X pong)", {"ping": [0, 1], "pong": [1, 1]}, 0),
        ("G(F on & F !on)", {"on": [1, 0, 1]}, 0),
        ("F(Door & !Lock)", {"Door": [0, 1], "Lock": [1, 0]}, 1),
        ("a -> b -> c", {"a": [0], "b": [0], "c": [0]}, 1),
        ("X X X X X X X X a", {"a": [k / 20 for k in range(12)]}, 0.4),
    ],
)
def test_inputs_that_other_tools_got_wrong(semantics, formula, columns, expected):
    assert value(semantics, formula, **columns) == pytest.approx(expected)


def test_a_subformula_is_not_confused_with_its_operand():
    assert value("godel", "G(F a & a)", a=[0.2, 0.9]) == pytest.approx(0.2)


@every_semantics
def test_a_trace_beside_a_longer_one_keeps_its_value(semantics):
    traces = torch.tensor([[0.3, 0.8, math.nan, 0.0], [0.1, 0.2, 0.3, 0.9]])[..., None]
    module = make(semantics, "G(F a)")
    assert module(traces, [2, 4])[0] == module(traces[:1, :2])[0]


def test_a_tiny_value_keeps_its_precision_and_its_gradient():
    traces = torch.full((1, 10, 1), 0.1, requires_grad=True)
    loss = make("product", "G a").loss(traces, None, torch.ones(1))
    loss.backward()
    assert loss.item() == pytest.approx(10 * math.log(10), rel=1e-5)
    assert_close(traces.grad, torch.full_like(traces, -10))
    assert value("product", "F a", a=[1e-20] * 5) == pytest.approx(5e-20, rel=1e-9, abs=0)


def test_a_thousand_constraints():
    module = make("product", " & ".join(f"G(a{k} -> F b{k})" for k in range(1_000)))
    traces, lengths = ragged(70, 3, 2_000)
    traces = (traces * 0.002).requires_grad_()
    values = module(traces, lengths)
    apart = traces.unflatten(2, (1_000, 2)).transpose(1, 2).flatten(0, 1)
    each = Algorithm1(Spec("G(a -> F b)"))(apart, lengths.repeat_interleave(1_000))
    expected = each.view(70, 1_000).prod(1)
    assert_close(values, expected)
    assert_close(*(torch.autograd.grad(side.sum(), traces) for side in (values, expected)))
