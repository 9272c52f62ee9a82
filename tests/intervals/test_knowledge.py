"""Events, connectives, quantifiers and training."""

from math import exp, inf, nan

import pytest
import torch

from nesybench import intervals
from nesybench.cli import main
from nesybench.errors import InputError
from nesybench.intervals import Active, Event, exists, forall, maximise
from nesybench.intervals.paper import solve
from support.manuals import blocks


@pytest.mark.parametrize(
    "corners", [[1, 2, 2.5, 400], [-3, -3, 0, 0], [-inf, -inf, 1, 2], [-inf, -inf, inf, inf]]
)
def test_an_event_starts_where_it_is_put_and_stays_in_order(corners):
    event = Event(corners)
    assert event.corners.tolist() == pytest.approx(corners, abs=1e-4)
    with torch.no_grad():
        event.increments.copy_(torch.tensor([-50.0, 3, -7]))
    assert (event.corners[:-1] <= event.corners[1:]).all()
    intervals.contains(event, [0, 1, 2, 3]).backward()
    assert all(parameter.grad.isfinite().all() for parameter in event.parameters())


def test_active_is_membership_times_happening():
    events = Event([[0, 2, 3, 5], [2, 3, 4, 6]], happening=[0.5, 0.8])
    expected = torch.tensor([[0, 0.25, 0.5, 0.5, 0.25], [0, 0, 0, 0.8, 0.8]])
    torch.testing.assert_close(Active(events, 5), expected)
    assert Active([0, 2, 3, 5], [1, 4.5]).tolist() == [0.5, 0.25]


def test_connectives():
    assert intervals.conjoin(0.5, 0.4, 0.5) == pytest.approx(0.1)
    assert intervals.disjoin(0.5, 0.4) == pytest.approx(0.7)
    assert intervals.imply(0.5, 0.4) == pytest.approx(0.7)
    assert intervals.approx(1, 3) == pytest.approx(exp(-2))
    assert (intervals.conjoin(), intervals.disjoin(), intervals.negate(0.25)) == (1, 0, 0.75)


def test_quantifiers_are_power_means_over_their_domain():
    truths = torch.tensor([[0.6, 0.8, nan], [0.2, 0.2, 0.2]], requires_grad=True)
    real = torch.tensor([[True, True, False], [True, True, True]])
    assert exists(truths, 1, where=real).tolist() == pytest.approx([0.5**0.5, 0.2])
    assert forall(truths, 1, where=real).tolist() == pytest.approx([1 - 0.1**0.5, 0.2])
    assert forall(truths, where=real, p=1).item() == pytest.approx(0.4)
    assert exists(truths, (0, 1), where=real, p=inf).item() == pytest.approx(0.8)
    assert exists(torch.full([3], 1e-8), p=20).item() == pytest.approx(1e-8)
    exists(truths, where=real).backward()
    assert torch.equal(truths.grad != 0, real)
    inputs = torch.linspace(0.1, 0.9, 12).double().reshape(2, 2, 3).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: forall(x[0], 1, where=x[1], p=3), inputs)


@pytest.mark.parametrize("p", [1, 2, inf])
@pytest.mark.parametrize("size", [0, 3])
def test_empty_domains(size, p):
    truths = torch.full([2, size], 0.3, requires_grad=True)
    nothing = torch.zeros(size, requires_grad=True)
    every, some = forall(truths, 1, where=nothing, p=p), exists(truths, 1, where=nothing, p=p)
    assert (every.tolist(), some.tolist()) == ([1, 1], [0, 0])
    found = torch.autograd.grad((every + 2 * some).sum(), [truths, nothing], materialize_grads=True)
    assert all(gradient.isfinite().all() for gradient in found)


def test_an_event_finds_instants_that_it_is_nowhere_near():
    event = Event([0, 1, 2, 3])
    assert Active(event, [9, 10]).tolist() == [0, 0]
    truths = maximise(lambda: {"late": exists(Active(event, [9, 10]))}, event, steps=60)
    assert truths["late"] > 0.95


def test_the_manuals_knowledge_base_is_satisfied(capsys):
    names = {}
    for block in blocks("intervals.md", "python"):
        exec(block, names)
    assert min(truth.min() for truth in names["truths"].values()) > 0.9
    assert capsys.readouterr().out


def test_the_last_step_is_that_of_torchs_adam():
    ours, theirs = (Event([[0, 1, 2, 3], [4, 6, 7, 9]], happening=0.3) for _ in range(2))

    def knowledge(events):
        return {"active": Active(events, [3.5]), "meets": intervals.meets(*events.corners)}

    maximise(lambda: knowledge(ours), ours, steps=20, keep_best=False)
    optimiser = torch.optim.Adam(theirs.parameters(), lr=0.1)
    for _ in range(20):
        optimiser.zero_grad()
        intervals.dissatisfaction(knowledge(theirs).values()).backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-3)


def test_maximise_names_its_refusals():
    event = Event([0, 1, 2, 3])
    with pytest.raises(InputError, match="'long' must give truths"):
        maximise(lambda: {"long": intervals.duration(event)}, [event])
    with pytest.raises(InputError, match="no constraint depends"):
        maximise(lambda: {"fixed": torch.tensor(0.5)}, [event])
    with pytest.raises(InputError, match="nothing to learn"):
        maximise(dict, [event.requires_grad_(False)])


@pytest.mark.parametrize(
    ("name", "steps", "authors"),
    [
        ("T1", 50, [1, 1, 0.991]),
        ("T2", 500, [0.962, 0.997]),
        ("T3", 5000, [1, 1, 1]),
        ("T4", 200, [0.975]),
    ],
)
def test_the_papers_tasks_reach_the_authors_truths(name, steps, authors):
    solution = solve(name)
    assert solution.steps == steps
    for ours, theirs in zip(solution.truths.values(), authors, strict=True):
        assert ours >= theirs - 0.01


def test_the_command(tmp_path, capsys):
    assert main(["intervals", "--tasks", "t1, T4", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "duration(B) ~ 3" in printed
    assert "x in End(A)" in printed
    assert "T2" not in printed
    assert (tmp_path / "intervals.png").read_bytes().startswith(b"\x89PNG")
    assert main(["intervals", "--tasks", "T5", "--out", str(tmp_path)]) == 2
    assert "T5" in capsys.readouterr().err
