import json
import random
from pathlib import Path

import pytest
import torch

from nesybench import InputError, Spec, create_module
from nesybench.logic import (
    Always,
    And,
    Atom,
    Eventually,
    Implies,
    Next,
    Not,
    Or,
    Release,
    Until,
    WeakNext,
    random_formula,
)

CASES = json.loads((Path(__file__).parents[1] / "data" / "t_ilr_cases.json").read_text())["cases"]


def refine(formula, target, passes=1000, **columns):
    trace = torch.tensor(list(columns.values()), dtype=torch.float64).T[None]
    refined = create_module("t-ilr", Spec(formula, list(columns))).refine(
        trace, None, target, passes
    )
    return dict(zip(columns, refined[0].T.round(decimals=12).tolist(), strict=True))


def test_values_equal_the_authors_code():
    for case in CASES:
        module = create_module("t-ilr", Spec(case["formula"], case["atoms"]))
        value = module(torch.tensor([case["trace"]], dtype=torch.float64))
        assert value.item() == pytest.approx(case["value"], abs=1e-8), case["formula"]


def test_it_trains_exactly_as_godel_does_even_at_ties():
    rng, generator = random.Random(0), torch.Generator().manual_seed(0)
    for _ in range(20):
        spec = Spec(random_formula(rng, "abc", 8), list("abc"))
        traces = (torch.randint(5, (8, 5, 3), generator=generator) / 4).requires_grad_()
        ours, godel = (create_module(name, spec)(traces) for name in ("t-ilr", "diffltlf-godel"))
        assert torch.equal(ours, godel)
        assert torch.equal(*(torch.autograd.grad(v.sum(), traces)[0] for v in (ours, godel)))


@pytest.mark.parametrize(
    ("formula", "before", "after"),
    [
        ("G a", [0.9, 0.3, 0.5], [0.9, 0.6, 0.6]),
        ("F a", [0.2, 0.4, 0.1], [0.2, 0.6, 0.1]),
        ("G a", [0.9, 0.7, 0.8], [0.9, 0.6, 0.8]),
        ("F a", [0.9, 0.4, 0.8], [0.6, 0.4, 0.6]),
        ("G !a", [0.9, 0.3, 0.5], [0.4, 0.3, 0.4]),
        ("X a | !a", [1.0], [0.4]),  # ties with a constant, which can't move
        ("X X a", [0.1, 0.2], [0.1, 0.2]),  # out of reach
        ("a & !a", [0.45], [0.45]),  # goes round in a circle
    ],
)
def test_refinement_to_six_tenths(formula, before, after):
    assert refine(formula, 0.6, a=before) == {"a": after}


def test_refinement_repeats_until_nothing_moves():
    # The implication holds until the first pass lifts a. Only then is b asked to move.
    assert refine("a & (a -> b)", 0.6, 1, a=[0.3], b=[0.5]) == {"a": [0.6], "b": [0.5]}
    assert refine("a & (a -> b)", 0.6, a=[0.3], b=[0.5]) == {"a": [0.6], "b": [0.6]}


def unrolled(formula, t, length):
    """The formula at instant t as a tree of tuples, written from the textbook's expansions."""

    def later(node, end):
        return unrolled(node, t + 1, length) if t + 1 < length else ("constant", end)

    now = [unrolled(child, t, length) for child in formula.children]
    match formula:
        case Atom(name):
            return "atom", (t, "abc".index(name))
        case Not():
            return "not", *now
        case And() | Or():
            return min if isinstance(formula, And) else max, *now
        case Implies():
            return max, ("not", now[0]), now[1]
        case Next() | WeakNext():
            return later(formula.operand, float(isinstance(formula, WeakNext)))
        case Always():
            return min, *now, later(formula, 1.0)
        case Eventually():
            return max, *now, later(formula, 0.0)
        case Until():
            return max, now[1], (min, now[0], later(formula, 0.0))
        case Release():
            return min, now[1], (max, now[0], later(formula, 1.0))
    raise NotImplementedError


def truth(node, trace):
    kind, *parts = node
    if kind in ("atom", "constant"):
        return trace[parts[0]] if kind == "atom" else parts[0]
    return 1 - truth(parts[0], trace) if kind == "not" else kind(truth(p, trace) for p in parts)


def proposals(node, target, trace):
    kind, *parts = node
    value = truth(node, trace)
    if kind == "atom":
        yield parts[0], target
    elif kind == "not":
        yield from proposals(parts[0], 1 - target, trace)
    elif kind != "constant":
        if (kind is min) == (target > value):
            moving = [p for p in parts if kind(truth(p, trace), target) != target]
        else:
            moving = [kind(parts, key=lambda p: truth(p, trace))]
        for part in moving:
            yield from proposals(part, target, trace)


def test_one_pass_equals_the_recursive_definition_in_ragged_batches():
    rng, generator, compared = random.Random(1), torch.Generator().manual_seed(1), 0
    lengths = torch.tensor([4, 1, 3, 2])
    while compared < 200:
        formula = random_formula(rng, "abc", rng.randint(2, 9))
        try:
            trees = [unrolled(formula, 0, length) for length in lengths.tolist()]
        except NotImplementedError:
            continue
        traces = torch.rand(4, 4, 3, generator=generator, dtype=torch.float64)
        targets = torch.rand(4, generator=generator, dtype=torch.float64)
        traces[1, 1:] = torch.nan
        module = create_module("t-ilr", Spec(formula, list("abc")))
        once = module.refine(traces, lengths, targets, max_passes=1)
        for tree, trace, target, got in zip(trees, traces.numpy(), targets, once, strict=True):
            wanted, target = trace.copy(), target.item()
            for place, to in proposals(tree, target, trace):
                if abs(to - trace[place]) > abs(wanted[place] - trace[place]):
                    wanted[place] = to
            closer = abs(truth(tree, wanted) - target) < abs(truth(tree, trace) - target) - 1e-12
            assert got.numpy() == pytest.approx(wanted if closer else trace, nan_ok=True), formula
            compared += closer
        full = module.refine(traces, lengths, targets)
        gaps = [(module(t, lengths) - targets).abs() for t in (full, once)]
        assert (gaps[0] <= gaps[1] + 1e-12).all()


def test_gradients_reach_the_target_and_the_entries_that_stay():
    module = create_module("t-ilr", Spec("G(a -> F b)"))
    traces = torch.rand(3, 4, 2, generator=torch.Generator().manual_seed(2)).double()
    target = torch.tensor([0.95, 0.05, 0.9]).double().requires_grad_()
    assert torch.allclose(module(module.refine(traces, None, target)), target)
    assert torch.autograd.gradcheck(
        lambda x, t: module.refine(x, None, t), (traces.requires_grad_(), target)
    )


@pytest.mark.parametrize("target", [1.5, float("nan"), [0.5, 0.5]])
def test_a_bad_target_is_refused(target):
    with pytest.raises(InputError, match="target"):
        create_module("t-ilr", Spec("F a")).refine(torch.rand(3, 2, 1), target=target)
