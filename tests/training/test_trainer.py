"""The trainer against a plain loop, and its promises about seeds, memory and failures."""

import math
import time

import numpy as np
import pytest
import torch
from torch import nn

from nesybench import InputError, LogicModule, create_module
from nesybench.tasks import generate, load_suite
from nesybench.training import Setup, reader, train
from nesybench_baselines.diffltlf import Product
from support.suites import write_task

CNN = {"perception": "cnn", "image_size": 16, "learning_rate": 1e-4}


def scores(outcome):
    return {key: value for key, value in outcome.metrics.items() if "accuracy" in key}


def assert_identical(first, second):
    assert (scores(first), first.curves) == (scores(second), second.curves)
    torch.testing.assert_close(first.weights, second.weights, rtol=0, atol=0)


def test_it_equals_a_plain_loop_and_scores_as_defined(tmp_path, device, offer):
    network = nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.Tanh(), nn.Linear(16, 3))
    start = {key: value.clone() for key, value in network.state_dict().items()}
    offer(fixed=lambda shape, outputs: network)
    task = write_task(tmp_path, classes=3, perception="fixed", epochs=3, sequences=250)
    data = generate(task, 4)
    outcome = train(task, data, "diffltlf-product", 4, Setup(device, keep_weights=True))

    network.cpu().load_state_dict(start)
    pool = data.pools["digits"]
    module = create_module("diffltlf-product", task.spec, "torch")
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)

    def probabilities(sequences):
        indices = torch.tensor(sequences.images)
        return network(pool.images[indices.flatten()]).softmax(1).view(*indices.shape, 3)

    order = np.random.default_rng(4).spawn(4)[2]
    for _ in range(task.epochs):
        for rows in torch.from_numpy(order.permutation(200)).split(64):
            batch = data.train[rows.numpy()]
            values = module(probabilities(batch).flatten(2), batch.lengths)
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy(
                values, torch.tensor(batch.labels).float()
            ).backward()
            optimizer.step()
    torch.testing.assert_close(
        outcome.weights, network.state_dict(prefix="digits."), rtol=1e-3, atol=1e-4
    )

    test, found = data.test, probabilities(data.test).detach()
    right = (module(found.flatten(2), test.lengths) >= 0.5).numpy() == test.labels
    unseen = network(pool.images[pool.unseen]).argmax(1).numpy()
    truth = pool.classes[pool.unseen]
    assert scores(outcome) == pytest.approx(
        {
            "image_accuracy": (found.argmax(3).numpy() == test.classes)[test.real].mean(),
            "unseen_image_accuracy": np.mean([(unseen[truth == c] == c).mean() for c in range(3)]),
            "sequence_accuracy": right.mean(),
            "balanced_accuracy": (right[test.labels].mean() + right[~test.labels].mean()) / 2,
            "majority_accuracy": max(test.labels.mean(), 1 - test.labels.mean()),
        }
    )
    assert np.sum(outcome.confusion["x"]) == test.lengths.sum()


@pytest.mark.parametrize("module", ["diffltlf-product", "gru", "transformer"])
def test_a_seed_repeats(run, module):
    first = run(module, **CNN)
    torch.manual_seed(99)
    assert_identical(first, run(module, **CNN))
    assert first.curves != run(module, seed=1, **CNN).curves


def test_a_module_that_draws_random_numbers_shifts_nothing(run, offer):
    class Restless(Product):
        name = "restless"

        def __init__(self, spec):
            super().__init__(spec)
            torch.rand(100)

        def loss(self, traces, lengths, labels):
            torch.rand(100, device=traces.device)
            return super().loss(traces, lengths, labels)

    class Calm(Product):
        name = "calm"

        def loss(self, traces, lengths, labels):
            return super().loss(traces, lengths, labels)

    offer(Restless, Calm)
    assert_identical(run("restless", **CNN), run("calm", **CNN))


def test_the_callers_random_state_is_kept(run):
    before = torch.get_rng_state()
    run(epochs=1)
    assert torch.get_rng_state().equal(before)


def test_recomputing_changes_no_result(run, monkeypatch, device):
    monkeypatch.setitem(reader._CHUNK_BYTES, device, 1 << 20)
    assert_identical(run(**CNN), run(setup={"memory_budget": 1}, **CNN))


def test_batch_statistics_see_each_real_image_once(run, offer, tmp_path):
    sizes = []

    class Counting(nn.BatchNorm1d):
        def forward(self, values):
            sizes.extend([len(values)] * self.training)
            return super().forward(values)

    offer(normed=lambda _, n: nn.Sequential(nn.Flatten(), Counting(64), nn.Linear(64, n)))
    outcome = run(perception="normed", epochs=1, setup={"memory_budget": 1})
    lengths = generate(load_suite(tmp_path / "suite.toml").tasks[0], 0).train.lengths
    assert sum(sizes[-4:]) == 2 * lengths.sum()
    assert outcome.weights["digits.1.num_batches_tracked"] == 4


@pytest.mark.parametrize("module", ["diffltlf-product", "exact-pmi", "supervised"])
def test_it_learns(run, module):
    outcome = run(module, epochs=10, sequences=500)
    assert outcome.metrics["unseen_image_accuracy"] > 0.95
    assert outcome.curves["loss"][-1] < outcome.curves["loss"][0]


@pytest.mark.parametrize("module", ["nesya", "supervised"])
def test_streams_of_different_kinds(run, module):
    streams = [
        {"name": "x", "classes": 3},
        {"name": "y", "classes": 2},
        {"name": "s", "images": "scenes", "output": "sigmoid", "atoms": ["tired", "blocked"]},
    ]
    outcome = run(module, formula="G(x0 -> F(y1 & tired))", streams=streams, epochs=6)
    assert [np.shape(counts) for counts in outcome.confusion.values()] == [(3, 3), (2, 2), (2, 4)]
    assert outcome.curves["loss"][-1] < outcome.curves["loss"][0]


def test_bfloat16_learns_too(run):
    plain = run(epochs=6, **CNN | {"learning_rate": 1e-3})
    narrow = run(epochs=6, setup={"precision": "bfloat16"}, **CNN | {"learning_rate": 1e-3})
    assert narrow.curves["loss"] != plain.curves["loss"]
    assert narrow.metrics["image_accuracy"] > 0.9


@pytest.mark.parametrize("where", ["value", "gradient"])
def test_nan_fails_the_run(run, offer, where):
    class Broken(LogicModule):
        name = "broken"

        def forward(self, traces, lengths):
            first = traces[:, 0, 0]
            return first * math.nan if where == "value" else first + (0 * first).sqrt()

    offer(Broken)
    with pytest.raises(FloatingPointError, match="NaN"):
        run("broken")


@pytest.mark.parametrize("device", ["cpu"])
def test_logic_time_holds_the_modules_work_and_none_of_the_networks(run, offer, monkeypatch):
    """On a clock that only the module and the network advance."""
    now = [0.0]

    def spend(seconds, values):
        now[0] += seconds
        if values.requires_grad:
            values.register_hook(lambda _: now.__setitem__(0, now[0] + 2 * seconds))
        return values

    class Costly(LogicModule):
        name = "costly"

        def forward(self, traces, lengths):
            return spend(1, traces[:, 0, 0])

    class Slow(nn.Linear):
        def forward(self, images):
            return spend(1000, super().forward(images.flatten(1)))

    offer(Costly, slow=lambda _, outputs: Slow(64, outputs))
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    metrics = run("costly", perception="slow").metrics
    assert metrics["logic_seconds_per_epoch"] == 4 * 3
    assert metrics["train_seconds"] == 2 * 4 * 3003
    assert metrics["compile_seconds"] == 3


def test_cuda_without_a_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        Setup("cuda").torch_device()
