"""The Triton kernels against the torch back end: interpreted, compiled, and on any GPU."""

import inspect
import math
from random import Random

import pytest
import torch

from nesybench import InputError, Spec, create_module
from nesybench.engine import Scan, exp, log, logaddexp, maximum, minimum, power, select
from nesybench.engine import scan as scan_module
from nesybench.engine.checks import deferred_checks
from nesybench.logic import random_formula
from nesybench.tasks import load_suite

triton = pytest.importorskip("triton")
triton_backend = pytest.importorskip("nesybench.engine.triton_backend")

SYMBOLIC = [
    *("diffltlf-product", "diffltlf-godel", "diffltlf-lukasiewicz", "t-ilr"),
    *("fuzzya", "fuzzya-original", "nesya", "nesya-sdd", "exact", "exact-pmi"),
]


@pytest.fixture(params=["unrolled", "tabled"])
def shape(request, monkeypatch):
    limit = math.inf if request.param == "unrolled" else -1
    monkeypatch.setattr(triton_backend, "MOST_UNROLLED_GATES", limit)
    return request.param


def batch_size(device, shape):
    """Never a multiple of 32. The interpreter runs a tabled kernel once for each trace."""
    return 3 if (device, shape) == ("cpu", "tabled") else 37


def ragged(batch, time, atoms, dtype, device):
    generator = torch.Generator().manual_seed(batch)
    traces = torch.rand(batch, time, atoms, dtype=dtype, generator=generator)
    lengths = torch.randint(1, time + 1, (batch,), generator=generator)
    lengths[:2] = torch.tensor([time, 1])[:batch]
    traces[torch.arange(time) >= lengths[:, None]] = math.nan
    return traces.to(device), lengths.to(device)


def assert_same(make, traces, lengths, call=lambda module, *batch: module(*batch), **tolerance):
    found = []
    for backend in ("triton", "torch"):
        given = traces.clone().requires_grad_()
        values = call(make(backend).to(traces.device), given, lengths)
        weights = torch.linspace(1, 2, values.numel()).view(values.shape).to(values)
        found.append((values, *torch.autograd.grad(values, given, weights)))
    torch.testing.assert_close(*found, **tolerance)


@pytest.mark.parametrize("name", SYMBOLIC)
def test_modules_match_the_reference(name, device, shape):
    formula = random_formula(Random(SYMBOLIC.index(name)), "abc", 5)
    spec = Spec(f"G(a -> F b) & (({formula}) | c U a)", atoms=["a", "b", "c", "unused"])
    traces, lengths = ragged(batch_size(device, shape), 3, 4, torch.float64, device)
    labels = (lengths % 2).double()

    def value_and_loss(module, *batch):
        return torch.cat([module(*batch), module.loss(*batch, labels)[None]])

    assert_same(lambda backend: create_module(name, spec, backend), traces, lengths, value_and_loss)


def every_gate(inputs, carries):
    (a, b), (c, d) = inputs, carries
    mixed = logaddexp(log(a), d) + exp(-b) / (1 + c) + power(a, b + 0.5) + (a - 2) ** 3
    return [minimum(a, maximum(b, c)), mixed / 9], [select(a, b, c, mixed), c, a, 0.25]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("reverse", [False, True])
def test_every_gate_with_ties_and_zeros(dtype, reverse, device, shape):
    traces, lengths = ragged(batch_size(device, shape), 3, 2, dtype, device)
    traces[0] = torch.tensor([[0.5, 0.5], [0.0, 0.5], [0.5, 0.5]])

    def make(backend):
        return Scan(
            every_gate, inputs=2, initial=[0.5, -math.inf], reverse=reverse, backend=backend
        )

    assert_same(make, traces, lengths)


@pytest.mark.parametrize(
    ("value", "length", "message"),
    [(1.5, 2, "1.5"), (math.nan, 2, "NaN"), (0.5, 0, "length 0"), (0.5, 10**9, "length 1000")],
)
def test_bad_input_is_named_or_flagged(value, length, message, device, shape):
    module = create_module("diffltlf-product", Spec("F a", atoms=["a", "unused"]), "triton")
    good = torch.full((2, 2, 2), 0.5, device=device)
    traces, lengths = good.clone(), torch.tensor([2, length], device=device)
    traces[1, 1, 1] = value
    with pytest.raises(InputError, match=message):
        module(traces, lengths)
    assert module(good).tolist() == [0.75, 0.75]

    flag = torch.zeros(1, dtype=torch.int32, device=device)
    with deferred_checks(flag):
        module(good)
        assert not flag
        module(traces.requires_grad_(), lengths).sum().backward()
    assert flag


def test_the_fused_loss_at_its_floors_and_with_a_bad_label(device):
    def make(backend):
        return create_module("diffltlf-product", Spec("a"), backend)

    traces = torch.tensor([0, 1, 1e-30, 0.3] * 40, device=device).view(-1, 1, 1)
    labels = torch.tensor([0, 1, 0.5], device=device).repeat(60)[:160]
    assert_same(make, traces, None, lambda module, *batch: module.loss(*batch, labels))
    with pytest.raises(InputError, match="labels must be from 0 to 1"):
        make("triton").loss(traces, None, labels + 1)


def test_a_kernel_that_fails_to_build_ends_in_the_plain_path(monkeypatch, device):
    monkeypatch.setitem(scan_module._FASTEST, device, "triton")
    monkeypatch.setattr(triton_backend, "load", lambda *_: 1 / 0)
    traces = torch.full((1, 2, 1), 0.5, device=device)
    module = create_module("diffltlf-product", Spec("F a"))
    with pytest.warns(UserWarning, match="triton failed: division by zero"):
        assert module(traces).item() == 0.75
    assert module.backend == "torch"
    with pytest.raises(InputError, match="the triton back end can't run this"):
        create_module("diffltlf-product", Spec("F a"), "triton")(traces)


def test_no_atoms_no_traces_and_second_derivatives(device, shape):
    module = create_module("diffltlf-product", Spec("X true"), "triton")
    assert module(torch.zeros(2, 2, 0, device=device), [1, 2]).tolist() == [0, 1]
    module = create_module("diffltlf-product", Spec("a U b"), "triton")
    assert module(torch.zeros(0, 2, 2, device=device)).shape == (0,)
    traces, _ = ragged(1, 2, 2, torch.float64, device)
    assert torch.autograd.gradgradcheck(module, traces.requires_grad_(), fast_mode=True)


def paper_spec(name):
    suite = load_suite("sequence-length" if "len" in name else "formula-complexity")
    return suite.select(name)[0].spec


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("diffltlf-product", "mnist-set2-c8"),
        ("diffltlf-product", "mnist-c8-len200"),
        ("nesya", "mnist-c8-len200"),
        ("fuzzya", "mnist-set2-c8"),
        ("exact", "mnist-set2-c8"),
    ],
)
def test_the_largest_formulas_compile(name, task, architecture):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from nesybench.engine.triton_source import LOSS, RUNTIME_NUMBERS

    dtype, real = (torch.float64, "*fp64") if name == "exact" else (torch.float32, "*fp32")
    types = {"lengths": "*i64", "fault": "*i32", "table": "*i32", "results": "*i32"}
    types |= dict.fromkeys(RUNTIME_NUMBERS, "i32")
    for scan in create_module(name, paper_spec(task)).scans:
        kernels = triton_backend.Runner(scan.program, torch.zeros(1, dtype=dtype))
        for kernel in triton_backend.load(kernels.source + LOSS, interpreted=False).values():
            signature = {p: types.get(p, real) for p in inspect.signature(kernel.fn).parameters}
            compiled = triton.compile(
                ASTSource(kernel, signature),
                target=GPUTarget("cuda", architecture, 32),
                options={"num_warps": 1 if kernels.unrolled else 4, "enable_fp_fusion": False},
            )
            assert compiled.asm["cubin"].startswith(b"\x7fELF")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["diffltlf-product", "nesya", "fuzzya", "exact"])
@pytest.mark.parametrize(("task", "batch"), [("mnist-set2-c8", 1500), ("mnist-c8-len20", 70)])
def test_paper_formulas_on_a_gpu(name, task, batch):
    spec = paper_spec(task)
    traces, lengths = ragged(batch, 6, len(spec.atoms), torch.float32, "cuda")
    traces = traces.unflatten(2, (3, 8)).mul(3).softmax(3).flatten(2)
    module = create_module(name, spec).cuda()
    module(traces, lengths)
    assert module.backend == "triton"
    assert_same(lambda b: create_module(name, spec, b), traces, lengths, rtol=1e-4, atol=1e-5)
