"""What a CUDA graph needs of a step, checked without a GPU."""

import pytest
import torch
from torch.testing import assert_close

from nesybench import Spec, create_module
from nesybench.engine.checks import deferred_checks
from nesybench.modules import PredicateLayer
from support.capture import NoHostData
from support.enumeration import probabilities, streams

EXACT = ["exact", "exact-pmi", "exact-pmi(noise=0.1)"]
SPEC = Spec("G(p -> X !x0) & F y1", groups=streams(x=3, y=2), predicates={"p": "x > y"})


@pytest.mark.parametrize("name", [*EXACT, "nesya", "nesya-sdd", "fuzzya", "fuzzya-original"])
def test_a_step_never_looks_at_its_data(name):
    # Meta tensors hold no values, so reading one raises, as does a shape that depends on them.
    module, layer = create_module(name, SPEC), PredicateLayer(SPEC)
    traces = torch.empty(4, 1, 5, device="meta", requires_grad=True)
    lengths, labels = torch.ones(2, 4, dtype=torch.int64, device="meta")

    def step():
        atoms = traces if module.reads_classes else layer(traces, lengths)
        return torch.autograd.grad(module.loss(atoms, lengths, labels), traces)[0]

    with deferred_checks(torch.zeros(1, dtype=torch.int32, device="meta")):
        step()  # builds the scans' constants, as the trainer's rehearsal does
        with NoHostData():
            assert step().shape == traces.shape


@pytest.mark.parametrize("name", EXACT)
def test_the_path_for_a_gpu_gives_the_same_loss_and_gradient(name, monkeypatch):
    torch.manual_seed(0)
    module = create_module(name, SPEC)
    logits = 3 * torch.randn(5, 2000, 5)
    lengths, labels = torch.tensor([2000, 3, 1, 3, 2000]), torch.tensor([1, 1, 0, 0, 0])
    traces = probabilities(SPEC, logits).requires_grad_()
    assert module(traces.double(), lengths)[0] < 1e-250  # so both scans are in use

    def step():
        loss = module.loss(traces, lengths, labels)
        return loss, torch.autograd.grad(loss, traces)[0]

    expected = step()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert_close(step(), expected)
