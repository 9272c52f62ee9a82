"""The numba kernels against the torch back end."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import torch
from torch.testing import assert_close

from nesybench import InputError, Spec, create_module
from nesybench.engine import Scan, total
from nesybench.engine.checks import deferred_checks
from nesybench.engine.gates import MEANING, Op, gate
from nesybench.logic import random_formula

ARITY = dict.fromkeys(MEANING, 2) | {Op.EXP: 1, Op.LOG: 1, Op.SELECT: 4}

every_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def ragged(batch, time, atoms, dtype=torch.float64):
    generator = torch.Generator().manual_seed(batch)
    traces = torch.rand(batch, time, atoms, dtype=dtype, generator=generator)
    lengths = torch.randint(1, time + 1, (batch,), generator=generator)
    traces[torch.arange(time) >= lengths[:, None]] = math.nan
    return traces, lengths


def assert_same(scan, traces, lengths=None, labels=None, **tolerance):
    """The outputs, or the loss on `labels`: without a tape, with one, and their gradient."""

    def call(given):
        if labels is None:
            return scan(given, lengths)
        return scan.cross_entropy(given, lengths, labels)

    found = []
    for backend in ("numba", "torch"):
        scan.use(backend)
        given = traces.clone().requires_grad_()
        values = call(given)
        weights = torch.linspace(2, 3, values.numel()).view(values.shape).to(values)
        found.append((call(traces), values, *torch.autograd.grad(values, given, weights)))
    assert_close(*found, **tolerance)


@pytest.mark.parametrize("semantics", ["product", "godel", "lukasiewicz"])
@every_dtype
def test_generated_formulas(semantics, dtype):
    rng = Random(semantics)
    for batch in (1, 7, 16, 33, 64, 65, 150) * 2:
        spec = Spec(random_formula(rng, "abc", rng.randint(1, 20)), ["a", "unused", "b", "c"])
        scan = create_module(f"diffltlf-{semantics}", spec).scan
        traces, lengths = ragged(batch, 5, 4, dtype)
        assert_same(scan, traces, lengths)
        assert_same(scan, traces * 0.8 + 0.1, lengths, lengths % 2, rtol=1e-4, atol=1e-5)
        assert_same(scan, (traces * 2).round() / 2, lengths)  # ties everywhere


@pytest.mark.parametrize("reverse", [False, True])
@every_dtype
def test_whole_and_partial_tiles_of_lanes_and_inputs(reverse, dtype):
    def step(inputs, carries):
        value = carries[0] / 2 + total(k * wire * wire for k, wire in enumerate(inputs) if k != 2)
        return [value], [value]

    for inputs, batch in itertools.product([3, 4, 7, 8, 13], [1, 8, 9, 64, 77]):
        scan = Scan(step, inputs=inputs, initial=[1], reverse=reverse)
        assert_same(scan, *ragged(batch, 4, inputs, dtype))


@pytest.mark.parametrize("bad", [math.nan, -1e-30, 1.000001, math.inf])
@every_dtype
def test_a_bad_value_is_found_wherever_it_lies(bad, dtype):
    scan = Scan(lambda x, _: ([], x[:1]), inputs=5, initial=[], backend="numba")
    good = torch.tensor([0.0, -0.0, 1.0, 0.5, 1e-40], dtype=dtype).repeat(2, 7, 1)
    assert scan(good).tolist() == [[0], [0]]
    for instant, atom in itertools.product(range(7), range(5)):
        traces = good.clone()
        traces[1, instant, atom] = bad
        with pytest.raises(InputError, match=f"at instant {instant}, atom {atom}"):
            scan(traces)


def random_scan(rng):
    """Carries that swap, repeat, stay, or come straight from an input test the slot allocator."""

    def step(inputs, carries):
        wires = [*inputs, *carries, 0.5]
        for _ in range(rng.randint(0, 12)):
            op = rng.choice([Op.ADD, Op.SUB, Op.MUL, Op.MUL, Op.MIN, Op.MAX, Op.SELECT])
            wires.append(gate(op, *rng.choices(wires, k=ARITY[op])))
        return rng.choices(wires, k=len(carries)), rng.choices(wires, k=rng.randint(1, 3))

    initial = [rng.random() for _ in range(rng.randint(0, 4))]
    return Scan(step, inputs=3, initial=initial, reverse=rng.random() < 0.5)


def test_generated_circuits():
    rng = Random(0)
    for _ in range(250):
        assert_same(random_scan(rng), *ragged(11, 4, 3))


@pytest.mark.parametrize("op", MEANING, ids=lambda op: op.name)
@every_dtype
def test_each_gate_and_its_derivative(op, dtype):
    def step(inputs, _):
        return [], [gate(op, *[6 * wire - 3 for wire in inputs])]

    scan = Scan(step, inputs=ARITY[op], initial=[])
    grid = torch.tensor(list(itertools.product([0, 0.25, 0.5, 0.75, 1], repeat=ARITY[op])))
    traces = torch.cat([ragged(200, 1, ARITY[op], dtype)[0], grid[:, None].to(dtype)])
    assert_same(scan, traces, equal_nan=True, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("op", [op for op in MEANING if ARITY[op] <= 2], ids=lambda op: op.name)
@every_dtype
def test_each_gate_at_the_extremes(op, dtype):
    limits = torch.finfo(dtype)
    sizes = [1e-30, 0.3, 1, 1 + limits.eps, 2, 3, 80, 700, limits.tiny, limits.max, math.inf]
    numbers = [0, math.nan, limits.tiny / 64, *sizes, *(-size for size in sizes)]

    def step(_, carries):
        return carries, [gate(op, *row) for row in itertools.product(carries, repeat=ARITY[op])]

    found = Scan(step, inputs=0, initial=numbers, backend="numba")(torch.ones(1, 1, 0, dtype=dtype))
    rows = torch.tensor(list(itertools.product(numbers, repeat=ARITY[op])), dtype=dtype)
    # A power's error grows with its logarithm, which reaches 700 here.
    rtol = limits.eps * (1_000 if (op, dtype) == (Op.POW, torch.float64) else 4)
    assert_close(found[0], MEANING[op](*rows.T), rtol=rtol, atol=limits.tiny, equal_nan=True)


@every_dtype
def test_the_fused_loss_at_its_floors_and_outside_the_unit_interval(dtype):
    scan = Scan(lambda x, _: ([], [x[0] + x[1] - x[2], x[1]]), inputs=3, initial=[])
    rows = [[0, 0, 0], [1, 0, 0], [1e-30, 0, 0], [0.3, 0, 0], [1, 0.5, 0], [0, 0, 0.5]]
    for row, label in itertools.product(rows, [0, 1, 0.25]):
        assert_same(scan, torch.tensor([[row]], dtype=dtype), None, torch.tensor([label]))


@every_dtype
def test_a_circuit_whose_derivative_needs_narrower_blocks_than_itself(dtype):
    def step(inputs, carries):
        (a, b), (carry,) = inputs, carries
        value = carry
        for k in range(2_200):
            value = value * (a * 1e-4 + (1 - k * 1e-7)) if k else value * b
        return [value], [value]

    assert_same(Scan(step, inputs=2, initial=[1]), *ragged(70, 2, 2, dtype))


def test_no_traces_and_no_inputs():
    scan = Scan(lambda _, count: ([count[0] + 1],) * 2, inputs=0, initial=[0], backend="numba")
    assert scan(torch.zeros(2, 3, 0), [3, 1]).tolist() == [[3], [1]]
    empty = torch.zeros(0, 3, 0, requires_grad=True)
    scan(empty).sum().backward()
    assert empty.grad.shape == (0, 3, 0)


def test_a_graph_can_be_walked_twice_and_after_later_calls():
    module = create_module("diffltlf-product", Spec("a U b"), "numba")
    traces, lengths = ragged(9, 4, 2)
    traces.requires_grad_()
    for result in (module(traces, lengths).sum(), module.loss(traces, lengths, lengths % 2)):
        (first,) = torch.autograd.grad(result, traces, retain_graph=True)
        module.loss(traces / 2, lengths, lengths % 2).backward()
        assert_close(torch.autograd.grad(result * 3, traces)[0], first * 3)


def test_gradients_accumulate_over_walks_of_one_loss():
    module = create_module("diffltlf-product", Spec("a U b"), "numba")
    traces, lengths = ragged(9, 4, 2)
    loss = module.loss(traces.requires_grad_(), lengths, lengths % 2)
    loss.backward(retain_graph=True)
    once = traces.grad.clone()
    for _ in range(2):
        loss.backward(retain_graph=True)
    assert once.any()
    assert_close(traces.grad, once * 3)


def test_threads_may_share_a_module():
    module = create_module("diffltlf-product", Spec("G(a -> F b)"), "numba")

    def gradient(batch):
        traces, lengths = ragged(batch, 200, 2)
        return torch.autograd.grad(module(traces.requires_grad_(), lengths).sum(), traces)

    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(gradient, range(50, 70))), list(map(gradient, range(50, 70))))


@pytest.mark.parametrize(("value", "length"), [(math.nan, 2), (0.5, 0), (0.5, 10**12)])
def test_a_deferred_fault_is_flagged_and_reads_nothing_out_of_bounds(value, length):
    module = create_module("diffltlf-product", Spec("F a"), "numba")
    traces = torch.full((100, 2, 1), value, requires_grad=True)
    flag = torch.zeros(1, dtype=torch.int32)
    with deferred_checks(flag):
        module.loss(traces, [2] * 99 + [length], torch.ones(100)).backward()
    assert flag
    assert not traces.grad.any()


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_a_nan_value_is_an_error_in_the_loss(backend):
    scan = Scan(lambda x, _: ([], [x[0] / x[0]]), inputs=1, initial=[])
    scan.use(backend)
    with pytest.raises(FloatingPointError, match="returned NaN"):
        scan.cross_entropy(torch.zeros(2, 1, 1), None, torch.ones(2))


def test_asked_for_by_name_it_runs_or_raises():
    module = create_module("diffltlf-product", Spec("F a"), "numba")
    with pytest.raises(InputError, match="numba back end can't run this: it takes float32"):
        module(torch.zeros(1, 1, 1, dtype=torch.float16))
