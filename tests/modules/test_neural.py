import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nesybench import InputError, Spec, create_module
from nesybench.engine.checks import deferred_checks
from nesybench_baselines.transformer import Layer

SPEC = Spec("G(a -> F b)")
pytestmark = pytest.mark.filterwarnings("error")


def training_step(name, device, time):
    """A function that returns the loss and every gradient, as the trainer calls a module."""
    module = create_module(name, SPEC).to(device)
    traces = torch.rand(64, time, 2).to(device).requires_grad_()
    lengths, labels = (
        torch.randint(1, time + 1, (64,)).to(device),
        torch.rand(64).round().to(device),
    )
    flag = torch.zeros(1, dtype=torch.int32, device=device)

    def step():
        with deferred_checks(flag):
            loss = module.loss(traces, lengths, labels)
        return [loss.detach(), *torch.autograd.grad(loss, [traces, *module.parameters()])]

    return step


class HostTensors(TorchDispatchMode):
    """Lists the operators that touch a tensor on the CPU, scalars aside."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs, result)) if torch.is_tensor(t)]
        if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            self.seen.append(operator)
        return result


@pytest.mark.parametrize("name", ["gru", "transformer"])
class TestEither:
    def test_takes_float64_without_being_converted(self, name):
        module, traces = create_module(name, SPEC), torch.rand(2, 3, 2)
        before = module(traces, [3, 2])
        precise = traces.double().requires_grad_()
        assert torch.autograd.gradcheck(lambda x: module(x, [3, 2]), precise)
        module.loss(precise, [3, 2], torch.tensor([0, 1])).backward()
        assert all(parameter.grad is not None for parameter in module.parameters())
        assert torch.equal(module(traces, [3, 2]), before)

    def test_learns_a_label_that_depends_on_order(self, name):
        torch.manual_seed(0)
        spec = Spec("a U b")
        module = create_module(name, spec)
        traces, lengths = torch.randint(2, (256, 4, 2)).float(), torch.randint(1, 5, (256,))
        labels = torch.tensor(spec.satisfied(traces.numpy(), lengths.numpy()))
        optimiser = torch.optim.Adam(module.parameters(), 1e-2)
        for _ in range(60):
            optimiser.zero_grad()
            module.loss(traces[:192], lengths[:192], labels[:192]).backward()
            optimiser.step()
        assert ((module(traces, lengths) >= 0.5) == labels)[192:].float().mean() > 0.9

    def test_a_step_needs_nothing_from_the_host(self, name):
        # A meta tensor has no values, so reading one, or a shape that depends on one, raises.
        step = training_step(name, "meta", 3)
        with HostTensors() as host:
            step()
        assert host.seen == []

    @pytest.mark.gpu
    @pytest.mark.parametrize("time", [10, 200])
    def test_a_cuda_graph_replays_the_step_bit_for_bit(self, name, time):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            step = training_step(name, "cuda", time)
            wanted = step()
            with torch.cuda.graph(graph, stream=stream):
                replayed = step()
            for _ in range(10):
                graph.replay()
                torch.testing.assert_close([replayed, step()], [wanted, wanted], rtol=0, atol=0)

    def test_labels_of_another_shape_are_refused(self, name):
        with pytest.raises(InputError, match="labels"):
            create_module(name, SPEC).loss(torch.rand(2, 3, 2), None, torch.ones(2, 1))


@pytest.mark.parametrize("text", ["gru(hidden=1.5)", "gru(layers=17)", "transformer(heads=5)"])
def test_bad_sizes_are_refused(text):
    with pytest.raises(InputError):
        create_module(text, SPEC)


def test_the_encoder_layer_equals_torchs_own():
    ours = Layer(8, 2)
    theirs = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True, norm_first=True)
    theirs.norm1, projection = ours.project
    attention = theirs.self_attn
    attention.in_proj_weight, attention.in_proj_bias = projection.weight, projection.bias
    attention.out_proj = ours.merge
    theirs.norm2, theirs.linear1, _, theirs.linear2 = ours.feed_forward
    states, real = torch.randn(2, 5, 8), torch.arange(5) < torch.tensor([[5], [2]])
    wanted = theirs(states, src_key_padding_mask=~real)
    assert torch.allclose(ours(states, real), wanted, atol=1e-5)
