"""CUDA graphs and event timing, which need a real GPU."""

import pytest
import torch
from torch import nn

from nesybench import LogicModule, registry
from nesybench_baselines.diffltlf import Product

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("device", ["cuda"])]
CNN = {"perception": "cnn", "image_size": 16, "learning_rate": 1e-4, "epochs": 4}


@pytest.mark.parametrize("name", sorted({*registry.modules(), "supervised"} - {"iltn"}))
def test_a_replayed_step_equals_a_plain_one(run, name):
    replayed, plain = run(name, **CNN), run(name, setup={"capture": False}, **CNN)
    assert replayed.metrics["captured"]
    assert not plain.metrics["captured"]
    assert replayed.curves == plain.curves
    torch.testing.assert_close(replayed.weights, plain.weights, rtol=0, atol=0)


class Waits(Product):
    name = "waits"

    def loss(self, traces, lengths, labels):
        return super().loss(traces[:, : lengths.max().item()], lengths, labels)


class Copies(Product):
    name = "copies"

    def loss(self, traces, lengths, labels):
        torch.cuda.synchronize()
        return super().loss(traces, lengths, labels) * torch.tensor([1.0]).cuda()


class Anneals(Product):
    name = "anneals"
    steps = 0

    def loss(self, traces, lengths, labels):
        self.steps += 1
        return super().loss(traces, lengths, labels) * self.steps


@pytest.mark.parametrize("module", [Waits, Copies, Anneals])
def test_a_module_that_cannot_be_captured_runs_plainly(run, offer, module):
    offer(module)
    outcome = run(module.name, **CNN)
    assert not outcome.metrics["captured"]
    assert outcome.curves == run(module.name, setup={"capture": False}, **CNN).curves
    assert run(**CNN).metrics["captured"]


@pytest.mark.parametrize("capture", [False, True])
def test_logic_time_holds_the_modules_work_and_none_of_the_networks(run, offer, capture):
    cycles = 20_000_000
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(3):
        start.record()
        torch.cuda._sleep(cycles)
        end.record()
    end.synchronize()

    class Costly(LogicModule):
        name = "costly"

        def forward(self, traces, lengths):
            torch.cuda._sleep(cycles)
            return traces[:, 0, 0]

    class Slow(nn.Linear):
        def forward(self, images):
            torch.cuda._sleep(5 * cycles)
            return super().forward(images.flatten(1))

    offer(Costly, slow=lambda _, outputs: Slow(64, outputs))
    metrics = run("costly", perception="slow", length=4, setup={"capture": capture}).metrics
    assert metrics["captured"] == capture
    known = 4 * start.elapsed_time(end) / 1000
    assert metrics["logic_seconds_per_epoch"] == pytest.approx(known, rel=0.25)
