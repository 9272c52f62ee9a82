"""What the base classes promise, to a module's author and to its caller."""

import copy
import math
import pickle

import pytest
import torch
from torch.testing import assert_close

from nesybench import FuzzyModule, InputError, LogicModule, Spec, create_module
from nesybench.engine import maximum, minimum

SPEC = Spec("G(a -> F b) & (b U a)", atoms=["a", "b", "unused"])


class Mean(LogicModule):
    """Plain PyTorch, which trusts its input and the zeros past each trace's end."""

    def forward(self, traces, lengths):
        return traces[..., :2].mean(2).sum(1) / lengths


class Yager(FuzzyModule):
    def __init__(self, spec, p=2):
        self.p = p
        super().__init__(spec)

    def conjoin(self, a, b):
        return maximum(1 - ((1 - a) ** self.p + (1 - b) ** self.p) ** (1 / self.p), 0)


@pytest.fixture(params=["numba", "torch", "plain"])
def module(request):
    if request.param == "plain":
        return Mean(SPEC)
    return create_module("diffltlf-product", SPEC, request.param)


def ragged(dtype=torch.float32):
    traces = torch.rand(5, 4, 3, generator=torch.Generator().manual_seed(0), dtype=dtype)
    return traces, torch.tensor([4, 1, 3, 2, 4])


def calls(module):
    labels = torch.tensor([1, 0, 0, 1, 1])
    return [module, module.log_value, lambda *batch: module.loss(*batch, labels)]


@pytest.mark.parametrize("filling", [math.nan, math.inf, -7.0, 1.0])
def test_padding_never_matters_and_gets_no_gradient(module, filling):
    traces, lengths = ragged()
    padding = torch.arange(6) >= lengths[:, None]
    longer = torch.cat([traces, traces[:, :2]], dim=1).masked_fill(padding[..., None], filling)
    for call in calls(module):
        given = [side.clone().requires_grad_() for side in (traces, longer)]
        results = [call(side, lengths) for side in given]
        sum(results).sum().backward()
        assert_close(*results)
        assert_close(given[0].grad, given[1].grad[:, :4])
        assert not given[1].grad[padding].any()
        assert given[1].grad[~padding].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_loss_and_the_log_follow_from_the_value(module, dtype):
    values, logs, loss = (call(*ragged(dtype)) for call in calls(module))
    assert {values.dtype, logs.dtype, loss.dtype} == {dtype}
    assert_close(logs, values.log())
    assert_close(loss, -torch.cat([values[[0, 3, 4]], 1 - values[1:3]]).log().mean())


def test_lengths_may_be_a_list_any_integers_or_none(module):
    traces, lengths = ragged()
    for given in (lengths.tolist(), lengths.numpy(), lengths.int(), lengths.byte()):
        assert_close(module(traces, given), module(traces, lengths))
    assert_close(module(traces, None), module(traces, [4] * 5))


def test_views_work_and_the_input_is_left_alone(module):
    traces, lengths = ragged()
    view = traces.permute(2, 1, 0).contiguous().permute(2, 1, 0)
    for call in calls(module):
        assert_close(call(view, lengths.repeat_interleave(2)[::2]), call(traces, lengths))
    assert_close((view, traces, lengths), (ragged()[0], *ragged()))


@pytest.mark.parametrize("lengths", [[4, 1, 3, 2, 4], None])
@pytest.mark.parametrize(
    ("bad", "shown"), [(1.5, "1.5"), (-0.25, "-0.25"), (math.nan, "NaN"), (math.inf, "inf")]
)
@pytest.mark.parametrize("atom", [0, 2])
def test_a_bad_value_is_named_with_its_place(module, lengths, bad, shown, atom):
    traces, _ = ragged()
    traces[3, 1, atom] = bad
    for call in calls(module):
        with pytest.raises(InputError, match=f"trace 3 holds {shown} at instant 1, atom {atom}"):
            call(traces.requires_grad_(), lengths)


@pytest.mark.parametrize(
    ("traces", "lengths", "message"),
    [
        (torch.zeros(5, 4, 2), None, r"shape \(batch, time, 3 atoms\), not \(5, 4, 2\)"),
        (torch.zeros(4, 3), None, r"not \(4, 3\)"),
        (torch.zeros(5, 0, 3), None, "length 0"),
        (torch.zeros(5, 4, 3).long(), None, "floating-point tensor, not torch.int64"),
        ([[[0.0] * 3]], None, "floating-point tensor, not list"),
        (torch.zeros(5, 4, 3), [1, 1, 0, 1, 1], "trace 2 has length 0"),
        (torch.zeros(5, 4, 3), [1, 1, 1, 1, 5], "trace 4 has length 5"),
        (torch.zeros(5, 4, 3), [-1, 1, 1, 1, 2**62], "trace 0 has length -1"),
        (torch.zeros(5, 4, 3), [1, 1], r"lengths must have shape \(5,\)"),
        (torch.zeros(5, 4, 3), [1.5] * 5, "lengths must be integers"),
    ],
)
def test_a_bad_shape_or_length_is_named(module, traces, lengths, message):
    for call in calls(module):
        with pytest.raises(InputError, match=message):
            call(traces, lengths)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[1]] * 5, r"labels \(5, 1\)"),
        ([1, 0, -1, 0, 1], "labels must be from 0 to 1, not -1"),
        ([1, 0, math.nan, 0, 1], "labels must be from 0 to 1, not nan"),
    ],
)
def test_bad_labels_are_named(module, labels, message):
    with pytest.raises(InputError, match=message):
        module.loss(*ragged(), torch.tensor(labels))


def test_a_module_that_has_run_can_be_copied(module):
    expected = module(*ragged())
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert_close(twin(*ragged()), expected)


def test_a_new_t_norm_takes_one_method_and_runs_compiled():
    module = Yager(Spec("a & b"))
    assert module(torch.tensor([[[0.7, 0.6]]])).item() == pytest.approx(0.5)
    assert Yager(Spec("a | b"))(torch.tensor([[[0.3, 0.4]]])).item() == pytest.approx(0.5)
    assert module.backend == "numba"
    assert_close(Yager(SPEC, 1)(*ragged()), create_module("diffltlf-lukasiewicz", SPEC)(*ragged()))


def test_a_root_of_zero_leaves_the_gradient_finite():
    traces = torch.ones(1, 3, 3, requires_grad=True)
    Yager(SPEC)(traces).backward()
    assert traces.grad.isfinite().all()


def test_the_loss_follows_an_overridden_forward():
    class Halved(FuzzyModule):
        conjoin = staticmethod(minimum)

        def forward(self, traces, lengths):
            return super().forward(traces, lengths) / 2

    loss = Halved(Spec("a")).loss(torch.ones(1, 1, 1), None, torch.ones(1))
    assert loss.item() == pytest.approx(math.log(2))


def test_a_module_says_how_it_ran():
    plain, fuzzy = Mean(SPEC), create_module("diffltlf-product", Spec("G(a & b)"))
    assert (plain.backend, plain.gates_per_instant, fuzzy.gates_per_instant) == ("torch", None, 2)
    for dtype, backend in [(torch.float32, "numba"), (torch.bfloat16, "torch")]:
        assert fuzzy(torch.full((1, 2, 2), 0.5, dtype=dtype)).item() == 1 / 16
        assert fuzzy.backend == backend


def test_an_authors_mistakes_are_named():
    with pytest.raises(InputError, match="needs a Spec, not str"):
        Mean("F a")
    with pytest.raises(NotImplementedError, match="must define conjoin"):
        FuzzyModule(SPEC)
    with pytest.raises(NotImplementedError, match="must define forward"):
        LogicModule(SPEC)(*ragged())
