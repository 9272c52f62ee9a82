"""Describing a scan: what it computes, its derivatives, and an author's mistakes."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from nesybench import InputError
from nesybench.engine import (
    Scan,
    exp,
    log,
    logaddexp,
    maximum,
    minimum,
    power,
    product,
    select,
    total,
)

every_backend = pytest.mark.parametrize("backend", ["torch", "numba"])


def pointwise(function, inputs, backend=None):
    return Scan(lambda x, _: ([], [function(*x)]), inputs=inputs, initial=[], backend=backend)


def value_and_slopes(function, numbers, backend):
    traces = torch.tensor([[numbers]], dtype=torch.float64, requires_grad=True)
    value = pointwise(function, len(numbers), backend)(traces)
    value.backward()
    return value.item(), traces.grad.flatten().tolist()


@every_backend
@pytest.mark.parametrize(
    ("reverse", "expected"), [(False, [[123, 12], [45, 4]]), (True, [[321, 32], [54, 5]])]
)
def test_time_runs_from_either_end_of_each_trace(backend, reverse, expected):
    def digits(inputs, carries):
        number = 10 * carries[0] + 10 * inputs[0]
        return [number], [number, carries[0]]

    scan = Scan(digits, inputs=1, initial=[0], reverse=reverse, backend=backend)
    traces = torch.tensor([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]])[..., None]
    assert_close(scan(traces, [3, 2]), torch.tensor(expected).float())


def smooth(inputs, carries):
    (a, b), (c, d) = inputs, carries
    mixed = logaddexp(log(a), d) + exp(-b) / (1 + c) + power(a, b + 0.5) + (a - 2) ** 3 + 2**b
    share = select(a, b, c * a, abs(d) / (1 + abs(mixed))) / 3 + 0.1
    return [minimum(a, maximum(b, c)), mixed / 9], [share, product([a, b, c]), total([a, d, 1])]


@every_backend
def test_first_and_second_derivatives_equal_finite_differences(backend):
    scan = Scan(smooth, inputs=2, initial=[0.5, -0.3], backend=backend)
    traces = torch.rand(2, 3, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    traces = (traces * 0.8 + 0.1).requires_grad_()
    labels = torch.tensor([1, 0.25])
    for call in (lambda x: scan(x, [3, 2]), lambda x: scan.cross_entropy(x, [3, 2], labels)):
        assert gradcheck(call, traces)
        assert gradgradcheck(call, traces, fast_mode=True)


@every_backend
@pytest.mark.parametrize(
    ("function", "numbers", "value", "slopes"),
    [
        (minimum, [0.5, 0.5], 0.5, [1, 0]),
        (maximum, [0.5, 0.5], 0.5, [1, 0]),
        (lambda a, b: maximum(b, a), [0.5, 0.5], 0.5, [0, 1]),
        (lambda a, b: select(a, b, a, 2 * b), [0.5, 0.5], 1, [0, 2]),
        (lambda a: a**0.5, [0], 0, [0]),
        (lambda a, b: select(b, 0, a / b, a), [0.5, 0], 0.5, [1, 0]),
        (lambda a: select(a, 0, (1 / a) ** 2, 0), [0], 0, [0]),
        (lambda a, b: select(a, 0, b * log(a) * log(a) + b, b), [0, 0.5], 0.5, [0, 1]),
        (lambda a, b: minimum(logaddexp(b / a, b), 5), [0, 0.5], 5, [0, 0]),
        (lambda a: minimum(a * exp(1 / (a - 0.5)), 5), [0.5], 5, [0]),
        (lambda a: maximum(log(a), -5), [0], -5, [0]),
        (lambda a, b: logaddexp(a - math.inf, b - math.inf), [0, 0], -math.inf, [0, 0]),
        (lambda a: 1 - (1 - a), [1e-30], 1e-30, [1]),
    ],
)
def test_ties_and_infinite_slopes(backend, function, numbers, value, slopes):
    assert value_and_slopes(function, numbers, backend) == (value, slopes)


@pytest.mark.parametrize(
    ("function", "gates"),
    [
        (lambda a, b: a * b + b * a, 2),
        (lambda a, b: (a * 1 + 0) / 1 + b * 0, 0),
        (lambda a, b: a + exp(0) * maximum(2, 3), 1),
        (lambda a, b: [exp(b), a - b][1], 1),
    ],
)
def test_equal_gates_are_shared_and_needless_ones_dropped(function, gates):
    assert pointwise(function, 2).circuit.gate_count == gates


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: min(a, 1), "can't compare or branch"),
        (lambda a: 1 if a == 0 else a, "can't compare or branch"),
        (lambda a: a * torch.ones(()), "a tensor would lose its gradient"),
    ],
)
def test_a_step_that_cannot_be_traced_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        pointwise(function, 1)


def test_a_malformed_scan_is_refused():
    with pytest.raises(InputError, match="returns 0 carries, and `initial` has 1"):
        Scan(lambda x, _: ([], x), inputs=1, initial=[0])
    with pytest.raises(InputError, match="no output"):
        Scan(lambda x, _: ([], []), inputs=1, initial=[])
    with pytest.raises(InputError, match="did you mean 'numba'"):
        pointwise(exp, 1, "numpy")
    kept = []
    pointwise(lambda a: kept.append(a) or a, 1)
    with pytest.raises(InputError, match="belongs to another step"):
        pointwise(lambda a: a * kept[0], 1)
