"""`nesya`, `nesya-sdd`, `fuzzya` and `fuzzya-original`."""

import json
import operator
import pickle
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nesybench import InputError, Spec, Unsupported, create_module
from nesybench.automata import (
    Edge,
    advance,
    compile_automaton,
    edges_of,
    fuzzy_advance,
    fuzzy_weights,
)
from nesybench.logic import parse
from nesybench_baselines import fuzzya, fuzzya_original
from support.automata import PAPER, PAPER_ATOMS, all_traces, generated, responses

CASES = json.loads((Path(__file__).parents[1] / "data/automaton_cases.json").read_text())["cases"]
EXACT = ["nesya", "nesya-sdd"]
ALL = [*EXACT, "fuzzya", "fuzzya-original"]


def cases(read_once=None):
    chosen = [case for case in CASES if read_once in (None, case["guards_read_once"])]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def batch(trace):
    return torch.tensor([trace], dtype=torch.float64, requires_grad=True)


def uniform(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random(shape))


@cases()
@pytest.mark.parametrize("name", EXACT)
def test_nesya_gives_its_authors_values_and_gradients(name, case):
    traces = batch(case["trace"])
    value = create_module(name, Spec(case["formula"], case["atoms"]))(traces)
    value.backward()
    assert value.item() == pytest.approx(case["expected"]["nesya"], abs=1e-8)
    assert_close(traces.grad, batch(case["expected"]["nesya_grad"]), rtol=0, atol=1e-8)


@cases(read_once=True)
def test_fuzzya_gives_its_authors_values_and_losses(case):
    spec, traces = Spec(case["formula"], case["atoms"]), batch(case["trace"])
    expected, losses = case["expected"], case["fuzzya_original_loss"]
    value = create_module("fuzzya", spec)(traces).item()
    assert value == pytest.approx(expected["fuzzya"], abs=1e-6)

    original = create_module("fuzzya-original", spec)
    assert original(traces).item() == pytest.approx(expected["fuzzya_original"], abs=1e-8)
    negative, positive = (original.loss(traces, None, torch.tensor([y])).item() for y in (0, 1))
    assert negative == pytest.approx(losses["negative"], abs=1e-8)
    automaton = compile_automaton(spec.formula, spec.atoms)
    if sum(automaton.accepting) < 3:
        assert positive == pytest.approx(losses["positive"], abs=1e-8)
    else:
        # The fold depends on the order of the accepting states, and theirs is one of the orders.
        by_order = [fold(spec, automaton, o, traces) for o in permutations(automaton.states)]
        assert min(abs(loss - losses["positive"]) for loss in by_order) < 1e-8
        assert positive == pytest.approx(by_order[0])


def fold(spec, automaton, order, traces):
    """The loss for label 1 with the states renumbered. The initial one stays where it is."""
    order = [0, *(state for state in order if state)]
    edges = [Edge(order[e.source], order[e.target], e.guard) for e in edges_of(automaton)]
    accepting = [automaton.accepting[order.index(state)] for state in automaton.states]
    return fuzzya_original.fuzzy_scan(edges, accepting, spec)(traces)[0, 2].item()


@cases(read_once=False)
def test_fuzzya_on_its_authors_own_guards(case):
    theirs, expected, losses = case["automaton"], case["expected"], case["fuzzya_original_loss"]
    edges = [
        Edge(s, t, parse(text.replace("True", "true"))) for s, t, text in theirs["transitions"]
    ]
    accepting = [state in theirs["accepting"] for state in sorted({e.source for e in edges})]
    spec, traces = Spec(case["formula"], case["atoms"]), batch(case["trace"])
    value = fuzzya.fuzzy_scan(edges, accepting, spec)(traces).item()
    assert value == pytest.approx(expected["fuzzya"], abs=1e-6)
    outputs = fuzzya_original.fuzzy_scan(edges, accepting, spec)(traces)[0].tolist()
    published = [expected["fuzzya_original"], losses["negative"], losses["positive"]]
    assert outputs == pytest.approx(published, abs=1e-8)


@pytest.mark.parametrize("disjoin", [operator.add, fuzzya_original.either])
def test_sharing_factors_equals_the_matrix_product(disjoin):
    rng = np.random.default_rng(0)
    for formula in [PAPER["set2-c8"][0], *generated(80, PAPER_ATOMS[:5], 16)]:
        spec = Spec(formula, PAPER_ATOMS)
        automaton = compile_automaton(formula, PAPER_ATOMS)
        edges, inputs, state = edges_of(automaton), rng.random(24), rng.random(len(automaton.roots))
        matrix = fuzzy_weights(edges, dict(zip(PAPER_ATOMS, inputs, strict=True)), disjoin)
        shared = fuzzy_advance(edges, spec, inputs, disjoin, state)
        assert shared == pytest.approx(advance(matrix, state), rel=1e-12), formula


@pytest.mark.parametrize("name", EXACT)
def test_nesya_equals_enumeration(name):
    traces, lengths = uniform(4, 4, 3).requires_grad_(), [1, 2, 3, 4]
    for formula in generated(40, "abc", 14):
        spec = Spec(formula, ["c", "a", "b"])
        enumerated = []
        for trace, length in zip(traces, lengths, strict=True):
            worlds = all_traces(length, 3)
            models = torch.from_numpy(worlds[spec.satisfied(worlds)])
            weights = torch.where(models, trace[:length], 1 - trace[:length])
            enumerated.append(weights.flatten(1).prod(1).sum())
        expected = torch.stack(enumerated)
        values = create_module(name, spec)(traces, torch.tensor(lengths))
        assert_close(values, expected, msg=str(formula))
        assert_close(*(torch.autograd.grad(v.sum(), traces)[0] for v in (values, expected)))


@pytest.mark.parametrize("name", [*EXACT, "fuzzya-original"])
def test_boolean_traces_get_their_truth(name):
    traces = all_traces(3, 3)
    for formula in generated(30, "abc", 12, seed=1):
        spec = Spec(formula, ["a", "b", "c"])
        values = create_module(name, spec)(torch.from_numpy(traces).float())
        assert values.tolist() == spec.satisfied(traces).tolist(), formula


@pytest.mark.parametrize("name", ALL)
def test_back_ends_agree_on_the_largest_paper_formula(name):
    spec = Spec(PAPER["set2-c8"][0], PAPER_ATOMS)
    lengths, labels = torch.tensor([1, 4, 2]), torch.tensor([1, 0, 1])
    results = []
    for backend in ("torch", None):
        traces = (uniform(3, 4, 24) / 4).requires_grad_()
        module = create_module(name, spec, backend=backend)
        module.loss(traces, lengths, labels).backward()
        results.append((module(traces, lengths), traces.grad))
    assert_close(*results)


@pytest.mark.parametrize("name", ALL)
def test_gradcheck(name):
    module = create_module(name, Spec("G(a <-> X b) | (c U (a & b))"))
    lengths, labels = torch.tensor([4, 2]), torch.tensor([True, False])
    traces = (0.1 + 0.8 * uniform(2, 4, 3)).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: module.loss(x, lengths, labels), traces)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    ("formula", "trace", "expected"),
    [
        ("G(WX ok)", [[0.3]], 1),
        ("G(ping -> X pong)", [[0, 1], [1, 1]], 0),
        ("G(F on & F !on)", [[0.4], [0.7]], 0),
        ("(!c & c) & a", [[0.5, 0.5]], 0),
        ("a | !a | X true", [[0.3]], 1),
        ("F(Door & !last_seen)", [[0.4, 0]], 0.4),
        ("X X X X X X X X a", [[0.1 * t] for t in range(10)], 0.8),
    ],
)
def test_inputs_that_other_tools_got_wrong(name, formula, trace, expected):
    traces = batch(trace)
    module = create_module(name, Spec(formula))
    assert module(traces).item() == pytest.approx(expected, abs=1e-5 if name == "fuzzya" else 1e-12)
    module.loss(traces, None, torch.tensor([1])).backward()
    assert traces.grad.isfinite().all()


@pytest.mark.parametrize("name", ALL)
def test_a_formula_without_atoms(name):
    traces = torch.empty(2, 3, 0)
    values = create_module(name, Spec("X last"))(traces, torch.tensor([2, 3]))
    assert values.tolist() == pytest.approx([1, 0], abs=1e-5)


@pytest.mark.parametrize("name", ALL)
def test_padding_never_matters(name):
    module = create_module(name, Spec("G(F a)"))
    traces = uniform(2, 6, 1)
    alone = module(traces[:1, :3])
    traces[0, 3:] = torch.nan
    values = module(traces.requires_grad_(), torch.tensor([3, 6]))
    values.sum().backward()
    assert_close(values[:1], alone)
    assert not traces.grad[0, 3:].any()


@pytest.mark.parametrize("name", [*EXACT, "fuzzya-original"])
@pytest.mark.parametrize(
    ("formula", "length", "probability", "expected"),
    [("G a", 30, 0.1, 1e-30), ("F a", 5, 1e-20, 5e-20), ("F !a", 1, 1 - 2**-20, 2**-20)],
)
def test_small_probabilities_keep_their_precision(name, formula, length, probability, expected):
    value = create_module(name, Spec(formula))(torch.full((1, length, 1), probability))
    assert value.item() == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize("name", ALL)
def test_rounding_never_takes_a_value_past_one(name):
    module = create_module(name, Spec("F(a & X b) | F(b & X c) | G(c -> F a)"))
    assert module(uniform(256, 100, 3).float()).max() <= 1


def test_the_classes_of_a_group_count_as_independent():
    spec = Spec("x0 | x1", groups=[["x0", "x1", "x2"]])
    assert create_module("nesya", spec)(batch([[0.2, 0.3, 0.5]])).item() == pytest.approx(0.44)


def test_nesya_runs_the_whole_product_automaton():
    traces = uniform(2, 5, 16)
    module = create_module("nesya", Spec(responses(8)))
    assert len(module.scan.program.initial) >= 2**8
    one = create_module("nesya", Spec(responses(1)))
    assert_close(module(traces), torch.stack([one(t) for t in traces.split(2, dim=2)]).prod(0))


@pytest.mark.parametrize("name", ALL)
def test_an_automaton_past_the_budget_is_unsupported(name):
    with pytest.raises(Unsupported, match="size budget"):
        create_module(name, Spec(responses(13)))


@pytest.mark.parametrize("name", ALL)
def test_modules_pickle(name):
    module, traces = create_module(name, Spec("a U b")), uniform(2, 3, 2)
    assert_close(pickle.loads(pickle.dumps(module))(traces), module(traces))


def test_the_original_loss_names_labels_of_the_wrong_shape():
    module = create_module("fuzzya-original", Spec("F a"))
    with pytest.raises(InputError, match="labels"):
        module.loss(uniform(2, 3, 1), None, torch.ones(2, 1))
