"""The `iltn` module: what it reads off probabilities, its contract, and that it learns."""

from itertools import product

import numpy as np
import pytest
import torch

from nesybench import Spec, Unsupported, check_module, create_module
from nesybench.engine.checks import deferred_checks
from nesybench.runs.plan import pair_up
from nesybench.tasks import generate, load_suite
from nesybench.training import Setup, train
from support.capture import NoHostData

EVENTS = load_suite("events")
EVERY_CONSTRUCT = "!overlaps(a, b) & duration(b) <= 2 | meets(b, a) -> starts(a, b)"


def test_an_event_has_the_moments_of_its_one_run():
    p = np.array([0.05, 0.6, 0.95, 0.99, 0.98, 0.9, 0.3, 0.1])
    runs = np.array([(i, j) for i, j in product(range(9), repeat=2) if i < j])
    inside = (runs[:, :1] <= np.arange(8)) & (np.arange(8) < runs[:, 1:])
    chances = np.where(inside, p, 1 - p).prod(1)
    mean = np.average(runs, 0, chances)
    half = np.sqrt(3 * np.average((runs - mean) ** 2, 0, chances))

    module = create_module("iltn", Spec(relations="duration(a) > 1"))
    corners, log_happening = module.events(torch.tensor(p).view(1, 8, 1), torch.tensor([8]))
    expected = np.stack([mean - half, mean + half], 1).ravel()
    assert corners.flatten().tolist() == pytest.approx(expected)
    assert log_happening.exp().item() == pytest.approx(chances.sum())


def test_an_event_that_could_be_anywhere_is_discounted():
    """One instant out of 12, each as likely: a duration of 1, between edges that are 12 wide."""
    p = 1e-4
    module = create_module("iltn", Spec(relations="duration(a) > 1"))
    corners, log_happening = module.events(torch.full([1, 12, 1], p).double(), torch.tensor([12]))
    assert corners.flatten().tolist() == pytest.approx([5, 6, 6, 7], abs=0.01)
    assert log_happening.exp().item() == pytest.approx(12 * p / 12, rel=0.01)


def test_corners_stay_in_order_however_vague_the_trace():
    traces = torch.rand(200, 12, 1, generator=torch.Generator().manual_seed(0)) ** 4
    module = create_module("iltn", Spec(relations="duration(a) > 1"))
    corners, _ = module.events(traces, torch.arange(200) % 12 + 1)
    assert corners.diff().min() > -1e-5


def test_it_keeps_the_contract():
    check_module("iltn", specs=[Spec(relations="overlaps(a, b) & duration(a) >= 2")])


def test_it_is_left_out_or_unsupported_without_relations():
    plain, events = load_suite("quick").tasks[0], EVENTS.tasks[0]
    planned = [task for task, method in pair_up([plain, events], None) if method.name == "iltn"]
    assert planned == [events]
    with pytest.raises(Unsupported, match="needs interval relations"):
        create_module("iltn", plain.spec)


def test_a_step_never_reads_a_value_on_the_host():
    """A meta tensor has no values, so whatever would wait for a GPU raises."""
    module = create_module("iltn", Spec(relations=EVERY_CONSTRUCT))
    traces = torch.empty(4, 2, 2, device="meta", requires_grad=True)
    lengths, labels = torch.ones(2, 4, dtype=torch.int64, device="meta")
    with deferred_checks(torch.zeros(1, dtype=torch.int32, device="meta")):
        module.loss(traces, lengths, labels)  # builds the scan's constants
        with NoHostData():
            module.loss(traces, lengths, labels).backward()
    assert traces.grad.shape == traces.shape


@pytest.mark.parametrize("name", ["digits-before", "digits-overlaps"])
def test_it_grounds_the_digits(name):
    task = EVENTS.select(name)[0].changed(epochs=10)
    assert train(task, generate(task, 100), "iltn", 100).metrics["unseen_image_accuracy"] > 0.9


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["digits-duration", "digits-story"])
def test_a_replayed_step_equals_a_plain_one(name):
    task = EVENTS.select(name)[0].changed(epochs=3)
    data = generate(task, 100)
    replayed = train(task, data, "iltn", 100, Setup("cuda"))
    plain = train(task, data, "iltn", 100, Setup("cuda", capture=False))
    assert (replayed.metrics["captured"], plain.metrics["captured"]) == (True, False)
    assert replayed.curves == plain.curves
