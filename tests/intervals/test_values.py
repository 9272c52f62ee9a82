"""Values, against the authors' figures and numerical integration."""

import json
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest
import torch

from nesybench import intervals
from nesybench.errors import InputError
from nesybench.intervals.allen import DEFINITIONS

CASES = json.loads((Path(__file__).parents[1] / "data/iltn_cases.json").read_text())["cases"]
HEIGHTS = [0, 1, 1, 0]


def double(numbers):
    return torch.tensor(numbers, dtype=torch.float64)


@pytest.mark.parametrize("case", CASES)
def test_the_authors_values(case):
    a, b = double(case["a"]), double(case["b"])
    ours = {name: getattr(intervals, name)(a, b) for name in DEFINITIONS} | {
        "in": intervals.contains(b, a),
        "duration_a": intervals.duration(a),
        "duration_b": intervals.duration(b),
    }
    for name, expected in case["expected"].items():
        assert ours[name].item() == pytest.approx(expected, abs=1e-8), name


def test_overlaps_follows_the_definition_where_the_authors_code_gives_zero():
    truth = intervals.overlaps([0, 0.2, 0.4, 1], [0.1, 0.7, 0.9, 1])
    assert truth.item() == pytest.approx(0.9833, abs=1e-4)


@pytest.mark.parametrize("whole", [False, True], ids=["generic", "ties and vertical edges"])
def test_areas_equal_numerical_integration(whole):
    corners = np.sort(np.random.default_rng(0).uniform(0, 6, (2, 200, 4)))
    corners = np.round(corners) if whole else corners
    x = (np.arange(24_000) + 0.5) / 4000
    for a, b in zip(*corners, strict=True):
        of_a, of_b = np.interp(x, a, HEIGHTS), np.interp(x, b, HEIGHTS)
        a, b = double(a), double(b)
        np.testing.assert_allclose(intervals.membership(a, double(x[::97])), of_a[::97], atol=1e-9)
        area = intervals.duration(b).item()
        assert area == pytest.approx(6 * of_b.mean(), abs=1e-5)
        shared = intervals.contains(a, b).item() * area
        assert shared == pytest.approx(6 * np.minimum(of_a, of_b).mean(), abs=1e-5)
        earlier = intervals.before(b, a).item() * area
        before_a = np.interp(x, a[:2], [1, 0])
        assert earlier == pytest.approx(6 * np.minimum(before_a, of_b).mean(), abs=1e-5)


def test_derived_intervals():
    a = [1, 3, 5, 5]
    assert intervals.Before(a).tolist() == [-inf, -inf, 1, 3]
    assert intervals.After(a).tolist() == [5, 5, inf, inf]
    assert intervals.Start(a).tolist() == [1, 2, 2, 3]
    assert intervals.End(a).tolist() == pytest.approx([4.95, 5, 5, 5.05])


def test_a_vertical_edge_is_outside_on_the_left_and_inside_on_the_right():
    assert intervals.membership([1, 1, 3, 3], [0.5, 1, 2, 3, 3.5]).tolist() == [0, 0, 1, 1, 0]


def test_an_interval_of_no_length_is_the_limit_of_short_ones():
    x = double([-1, 0.5, 1.5, 2, 3, 7])
    points, outer = x[:, None].expand(-1, 4), double([0, 2, 2, 6])
    assert intervals.contains(outer, points).tolist() == [0, 0.25, 0.75, 1, 0.75, 0]
    assert intervals.contains(points, outer).tolist() == pytest.approx([0] * 6)
    assert torch.equal(intervals.equals(points[:, None], points), torch.eye(6).double())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_infinite_intervals(dtype):
    a = torch.tensor([1, 2, 4, 5], dtype=dtype)
    past, future, always = intervals.Before(a), intervals.After(a), [-inf, -inf, inf, inf]
    assert intervals.contains(always, a) == intervals.contains(always, past) == 1
    assert intervals.contains(a, past) == intervals.contains(future, past) == 0
    assert intervals.contains(past, always) == 0.5
    assert intervals.contains(past, a) == pytest.approx(1 / 12)
    assert intervals.equals(past, past) == intervals.before(past, future) == 1
    assert intervals.meets(past, a) == intervals.during(a, always) == 1
    assert intervals.membership(past, [-1e9, 1.5, inf]).tolist() == [1, 0.5, 0]
    assert intervals.duration(past) == torch.finfo(dtype).max


def test_large_broadcast_batches_equal_their_rows():
    generator = torch.Generator().manual_seed(0)
    a, b = torch.rand(2, 100, 4, generator=generator).sort().values
    table = intervals.overlaps(a[:, None], b)
    torch.testing.assert_close(table, torch.stack([intervals.overlaps(row, b) for row in a]))
    assert intervals.overlaps(a[:0], b[0]).shape == (0,)


def test_numbers_follow_the_tensor_they_meet():
    assert intervals.contains(double([0, 0, 0.1, 0.1]), [0, 0, 0.3, 0.3]).item() == 0.1 / 0.3
    assert intervals.before(torch.tensor([0, 1, 2, 3]), torch.tensor([4, 5, 6, 7])) == 1
    assert intervals.duration(torch.tensor([0, 1, 2, 3]).half()) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: intervals.before([0, 2, 1, 3], [0, 1, 2, 3]), r"in order.*\(0, 2, 1, 3\)"),
        (lambda: intervals.duration([[0, 1, 2, 3], [3, 2, 1, 0]]), r"at index \[1\]"),
        (lambda: intervals.Start([0, 1, nan, 3]), "nan"),
        (lambda: intervals.Event([1, 0, 2, 3]), "in order"),
        (lambda: intervals.End([0, 1, 2]), r"shape is \(3,\)"),
        (lambda: intervals.duration("soon"), "numbers"),
        (lambda: intervals.meets(torch.zeros(2, 4), torch.zeros(3, 4)), "broadcast"),
        (lambda: intervals.membership([0, 1, 2, 3], nan), "NaN"),
        (lambda: intervals.during([0, 1, 2, 3], [0, 1, 2, 3], beta=0), "beta"),
        (lambda: intervals.Event([0, 1, 2, 3], happening=2), r"\[0, 1\]"),
        (lambda: intervals.Event([0, 1, 2, 3], happening=[0.5, 0.5]), "one per event"),
        (lambda: intervals.exists(torch.ones(2), p=0), "at least 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
