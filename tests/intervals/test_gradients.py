"""Gradients: the true ones on slopes, and a softplus's on flat pieces."""

from functools import partial
from itertools import combinations_with_replacement
from math import inf

import pytest
import torch
from torch.nn.functional import softplus

from nesybench import intervals
from nesybench.intervals.allen import DEFINITIONS

BETA = 0.2
s = partial(softplus, beta=BETA)


def leaf(numbers, dtype=torch.float64):
    return torch.tensor(numbers, dtype=dtype, requires_grad=True)


def gradients(value, *inputs):
    return torch.autograd.grad(value.sum(), inputs, materialize_grads=True)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_true_gradients_match_finite_differences(name):
    generator = torch.Generator().manual_seed(1)
    a, b = (5 * torch.rand(2, 300, 4, generator=generator).double()).sort().values
    inputs = a.requires_grad_(), b.requires_grad_()
    relation = partial(getattr(intervals, name), beta=None)
    assert torch.autograd.gradcheck(relation, inputs, fast_mode=True)
    smoothed = getattr(intervals, name)(a, b)
    assert torch.equal(smoothed, relation(a, b))


def test_smoothing_leaves_slopes_alone_even_where_corners_tie():
    a, b = leaf([0, 2, 3, 5]), leaf([1, 2, 4, 5])
    assert torch.autograd.gradcheck(intervals.contains, (a, b))
    assert torch.autograd.gradcheck(intervals.membership, (a, leaf([0.5, 4.2])))


@pytest.mark.parametrize(
    ("name", "a", "b", "value", "smooth"),
    [
        ("contains", [0, 1, 2, 3], [5, 6, 7, 9], 0, lambda a, b: s(a[3] - b[0])),
        ("contains", [5, 6, 7, 9], [0, 1, 2, 3], 0, lambda a, b: s(b[3] - a[0])),
        ("contains", [0, 1, 8, 9], [2, 3, 4, 6], 1, lambda a, b: -s(a[0] - b[0] + b[3] - a[3]) / 2),
        ("before", [2, 3, 4, 6], [7, 8, 9, 9], 1, lambda a, b: -s(2 - a[0] + a[3] - b[1]) / 2),
        ("after", [7, 8, 9, 9], [2, 3, 4, 6], 1, lambda a, b: -s(b[2] - a[0] + a[3] - 9) / 2),
        ("membership", [2, 3, 6, 8], 1, 0, lambda a, x: s(x - a[0])),
        ("membership", [2, 3, 6, 8], 11, 0, lambda a, x: s(a[3] - x)),
        ("membership", [2, 3, 6, 8], 4, 1, lambda a, x: -s(a[1] - x)),
        ("membership", [2, 3, 6, 8], 5, 1, lambda a, x: -s(x - a[2])),
    ],
)
def test_each_flat_piece_has_its_softplus_gradient(name, a, b, value, smooth):
    a, b = leaf(a), leaf(b)
    truth = getattr(intervals, name)(a, b, beta=BETA)
    assert truth == value
    torch.testing.assert_close(gradients(truth, a, b), gradients(smooth(a, b), a, b))


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_pair_has_the_same_gradient_alone_and_in_a_batch(name):
    """Alone, a pair skips the branches that it doesn't take."""
    generator = torch.Generator().manual_seed(2)
    corners = (3 * torch.rand(2, 30, 4, generator=generator).double()).sort().values
    shifts = 6 * torch.rand(2, 30, 1, generator=generator)
    pairs = (corners + shifts).requires_grad_()
    relation = getattr(intervals, name)
    alone = torch.stack([relation(*pair) for pair in pairs.unbind(1)])
    torch.testing.assert_close(gradients(alone, pairs), gradients(relation(*pairs), pairs))


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_relation_that_is_false_twice_over_still_pulls(name):
    sign = -1 if name == "before" else 1
    a, b = leaf([0, 1, 2, 3]), leaf([10, 11, 12, 13])
    a, b = (b, a) if name == "before" else (a, b)
    truth = getattr(intervals, name)(a, b)
    assert truth == 0
    assert sign * gradients(truth, a)[0].sum() > 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", [*DEFINITIONS, "membership", "duration"])
def test_every_degenerate_shape_is_finite(name, dtype):
    times = [-inf, 0, 1e-25, 1e-12, 1, 1e20, inf]
    shapes = list(combinations_with_replacement(times, 4))
    a, b = leaf(shapes, dtype), leaf(times if name == "membership" else shapes, dtype)
    if name == "duration":
        value = intervals.duration(a)
    else:
        value = getattr(intervals, name)(a[:, None], b)
        assert ((value >= 0) & (value <= 1)).all()
    assert value.isfinite().all()
    assert all(gradient.isfinite().all() for gradient in gradients(value, a, b))
