import math
import random

import pytest
import torch
from torch.testing import assert_close

from nesybench import InputError, Spec, create_module
from nesybench.logic import random_formula
from support.enumeration import enumerated, probabilities, streams

GROUPS = streams(x=3, y=2)
PREDICATES = {"p": "x > y", "q": "x + y == 2"}
ATOMS = ["y0", "a", "x2", "x0", "x1", "y1"]
FORMULAS = [
    "G(p <-> X q)",
    "F(p & q) | G(x0 -> X !p)",
    "G(x0 -> F x1) & F y0 & (a U last)",
    "!(F x0 & G a) -> X(y0 | F a)",
    "WX(x1 & y1) | !F(a | x0)",
    *(random_formula(random.Random(s), ["x0", "x1", "y1", "a", "p", "q"], 9) for s in range(20)),
]
LENGTHS = torch.tensor([3, 1, 2, 3])
LABELS = torch.tensor([1, 0, 1, 0])


def sample(formula):
    torch.manual_seed(0)
    spec = Spec(formula, ATOMS, GROUPS, PREDICATES)
    logits = torch.randn(4, 3, len(ATOMS), dtype=torch.float64, requires_grad=True)
    return spec, logits, probabilities(spec, logits)


def oracle(spec, traces):
    return torch.stack([enumerated(spec, t[:n]) for t, n in zip(traces, LENGTHS, strict=True)])


def assert_same_function(ours, expected, logits):
    assert_close(ours, expected)
    assert_close(
        torch.autograd.grad(ours.sum(), logits, retain_graph=True),
        torch.autograd.grad(expected.sum(), logits, retain_graph=True),
    )


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
def test_both_scans_equal_enumeration(formula):
    spec, logits, traces = sample(formula)
    module = create_module("exact", spec)
    expected = oracle(spec, traces)
    assert_same_function(module(traces, LENGTHS), expected[:, 1], logits)
    assert_close(module.log_value(traces, LENGTHS), expected[:, 1].log())
    logs = module.log_scan(traces, LENGTHS)
    assert_close(logs, expected.log())
    assert_same_function(logs[:, 0].exp(), expected[:, 0], logits)


@pytest.mark.parametrize("formula", FORMULAS[:3])
@pytest.mark.parametrize("backend", ["torch", None])
def test_the_losses_follow_their_definitions(formula, backend):
    spec, logits, traces = sample(formula)
    mean = torch.cat([t[:n] for t, n in zip(traces, LENGTHS, strict=True)]).mean(0)
    likelihoods = oracle(spec, traces)
    ratios = likelihoods / oracle(spec, mean.expand_as(traces))
    rows = torch.arange(4)
    definitions = {
        "exact": likelihoods[rows, LABELS],
        "exact-pmi": ratios[rows, LABELS],
        "exact-pmi(noise=0.1)": 0.9 * ratios[rows, LABELS] + 0.1 * ratios[rows, 1 - LABELS],
    }
    for name, likelihood in definitions.items():
        loss = create_module(name, spec, backend).loss(traces, LENGTHS, LABELS)
        assert_same_function(loss, -likelihood.log().mean(), logits)


def test_a_rare_label_is_more_likely_to_be_a_flipped_one():
    spec, logits, traces = sample(FORMULAS[0])
    mean = torch.cat([t[:n] for t, n in zip(traces, LENGTHS, strict=True)]).mean(0)
    ratios = oracle(spec, traces) / oracle(spec, mean.expand_as(traces))
    # One label in four is 1. So a 1 is right in 9 cases of 12, and a 0 in 27 of 28.
    posteriors = torch.tensor([[3 / 12, 9 / 12], *[[27 / 28, 1 / 28]] * 3], dtype=torch.float64)
    module = create_module("exact-pmi(noise=0.1)", spec)
    loss = module.loss(traces, LENGTHS, torch.tensor([1, 0, 0, 0]))
    assert_same_function(loss, -(posteriors * ratios).sum(1).log().mean(), logits)

    plain = create_module("exact-pmi", spec).loss(traces, LENGTHS, torch.ones(4))
    assert_same_function(module.loss(traces, LENGTHS, torch.ones(4)), plain, logits)


def test_classes_of_one_group_exclude_each_other():
    module = create_module("exact", Spec("x0 | x1", groups=streams(x=3)))
    assert module(torch.tensor([[[0.2, 0.3, 0.5]]])).item() == pytest.approx(0.5)


def test_a_group_is_divided_by_its_sum():
    module = create_module("exact", Spec("x0", groups=streams(x=4)))
    traces = torch.tensor([[[0.1, 0.1, 0.2, 0.1]], [[0, 0, 0, 0]]], requires_grad=True)
    values = module(traces)
    assert values.tolist() == pytest.approx([0.2, 0.25])
    assert torch.autograd.grad(values.sum(), traces)[0].isfinite().all()


@pytest.mark.parametrize("name", ["exact", "exact-pmi", "exact-pmi(noise=0.1)"])
@pytest.mark.parametrize("formula", ["G(F on & F !on)", "(!on & on) & on"])
def test_an_unsatisfiable_formula_gives_zero_and_a_finite_loss(name, formula):
    module = create_module(name, Spec(formula))
    traces = torch.full((2, 3, 1), 0.3, requires_grad=True)
    assert module(traces).tolist() == [0, 0]
    assert module.log_value(traces).tolist() == [-math.inf] * 2
    loss = module.loss(traces, None, torch.tensor([0, 1]))
    assert loss.item() == pytest.approx(50 if name == "exact" else 0, abs=1e-6)
    assert not torch.autograd.grad(loss, traces)[0].any()


@pytest.mark.parametrize("length", [400, 10_000])
@pytest.mark.parametrize(("formula", "label", "p"), [("G a", 1, 0.1), ("F a", 0, 0.9)])
def test_long_traces_beside_a_sink_stay_right_in_float32(length, formula, label, p):
    module = create_module("exact", Spec(formula))
    traces = torch.full((2, length, 1), p, requires_grad=True)
    lengths = torch.tensor([length, 2])
    loss = module.loss(traces, lengths, torch.tensor([label, label]))
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx((length + 2) * math.log(10) / 2, rel=1e-6)
    expected = torch.full_like(traces, -5.0 if label else 5.0)
    expected[1, 2:] = 0
    assert_close(torch.autograd.grad(loss, traces)[0], expected)
    if label:
        assert_close(module.log_value(traces, lengths), lengths * math.log(0.1))


def test_a_state_far_behind_the_others_can_still_win():
    # After the first half, `G b` is 1e-600 times as likely as `G a`. It ends up far ahead.
    first, second = torch.tensor([0.1, 1e-7]), torch.tensor([1e-9, 0.1])
    traces = torch.cat([first.expand(100, 2), second.expand(100, 2)])[None]
    traces = torch.cat([traces, 1 - traces.sum(2, keepdim=True)], dim=2)
    module = create_module("exact", Spec("G x0 | G x1", groups=streams(x=3)))
    assert module.log_value(traces).item() == pytest.approx(-800 * math.log(10), rel=1e-6)


def test_pmi_is_right_on_long_traces():
    # For `G a`, the loss of a positive is T log(mean) - sum(log a).
    torch.manual_seed(0)
    traces = (0.05 + 0.4 * torch.rand(3, 10_000, 1)).requires_grad_()
    loss = create_module("exact-pmi", Spec("G a")).loss(traces, None, torch.ones(3))
    wide = traces.double()
    expected = 10_000 * (wide.mean().log() - wide.log().mean())
    assert_same_function(loss, expected.float(), traces)


def test_predicting_the_same_everywhere_earns_nothing():
    spec, _, traces = sample("G(x0 -> F y1)")
    loss = create_module("exact-pmi", spec).loss(traces[:1, :1].expand(4, 3, -1), LENGTHS, LABELS)
    assert loss.item() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("name", ["exact", "exact-pmi", "exact-pmi(noise=0.1)"])
def test_a_saturated_network_gets_a_finite_loss_and_gradient(name):
    spec, logits, _ = sample("G(x0 -> F y1) & G(a -> WX x1)")
    logits = (300 * torch.randn(32, 12, len(ATOMS))).requires_grad_()
    loss = create_module(name, spec).loss(probabilities(spec, logits), None, torch.arange(32) % 2)
    assert loss.isfinite()
    assert torch.autograd.grad(loss, logits)[0].isfinite().all()


@pytest.mark.parametrize("name", ["exact", "exact-pmi"])
def test_padding_reaches_neither_the_loss_nor_the_mean(name):
    spec, _, traces = sample(FORMULAS[1])
    module = create_module(name, spec)
    real = (torch.arange(3) < LENGTHS[:, None])[..., None]
    padded = traces.detach().where(real, torch.nan).requires_grad_()
    loss = module.loss(padded, LENGTHS, LABELS)
    assert loss == module.loss(traces, LENGTHS, LABELS)
    assert not torch.autograd.grad(loss, padded)[0].masked_select(~real).any()


def test_independent_constraints_need_no_product():
    torch.manual_seed(0)
    one = create_module("exact", Spec("G(a -> F b)"))
    module = create_module("exact", Spec(" & ".join(f"G(a{k} -> F b{k})" for k in range(30))))
    assert module.gates_per_instant < 40 * one.gates_per_instant
    traces = torch.rand(3, 6, 60, dtype=torch.float64)
    expected = sum(one.log_value(pair) for pair in traces.split(2, dim=2))
    assert_close(module.log_value(traces), expected)

    # P(false) keeps its precision even where P(true) rounds to 1.
    traces = torch.tensor([1e-30, 0.5]).repeat(1, 1, 30)
    loss = module.loss(traces, None, torch.zeros(1))
    assert loss.item() == pytest.approx(-math.log(15e-30))


def test_bad_labels_and_options_are_refused():
    module = create_module("exact-pmi", Spec("F a"))
    with pytest.raises(InputError, match=r"the labels \(3,\)"):
        module.loss(torch.rand(2, 3, 1), None, torch.ones(3))
    with pytest.raises(InputError, match="from 0 to 1"):
        module.loss(torch.rand(2, 3, 1), None, torch.tensor([-1, 1]))
    with pytest.raises(InputError, match="noise"):
        create_module("exact-pmi(noise=0.5)", Spec("F a"))
