import itertools
import pickle

import numpy as np
import pytest
import torch

from nesybench import InputError, Spec
from nesybench.logic.predicates import parse_predicate
from nesybench.modules import PredicateLayer
from support.enumeration import letter_weights, letters, probabilities, streams

SIZES = {"x": 4, "y": 5, "z": 3}
MEANINGS = {
    "y < z": lambda x, y, z: y < z,
    "x + y == z": lambda x, y, z: x + y == z,
    "x+y=2*z": lambda x, y, z: x + y == 2 * z,
    "x == y == z": lambda x, y, z: x == y == z,
    "0 < x <= y != z": lambda x, y, z: 0 < x <= y != z,
    "x - y - z >= -2": lambda x, y, z: x - y - z >= -2,
    "x + y * z > 4": lambda x, y, z: x + y * z > 4,
    "(x - y) % 3 == z // 2": lambda x, y, z: (x - y) % 3 == z // 2,
    "x % y == 0": lambda x, y, z: y != 0 and x % y == 0,
    "x // y != 1": lambda x, y, z: y != 0 and x // y != 1,
    "all_different(x, y, z)": lambda x, y, z: len({x, y, z}) == 3,
    "all_equal(z, x, 1)": lambda x, y, z: x == z == 1,
    "abs(x - y) == min(z, x, 1) + max(z, 1)": (
        lambda x, y, z: abs(x - y) == min(z, x, 1) + max(z, 1)
    ),
    "x < 1 or not y < 2 and z < 1": lambda x, y, z: x < 1 or (y >= 2 and z < 1),
    "x < 1 | !(y < 2) & z != 1": lambda x, y, z: x < 1 or (y >= 2 and z != 1),
    "(x == 0) + (y == 0) + (z == 0) == 2": lambda x, y, z: (x, y, z).count(0) == 2,
    "x * 0 == 0": lambda x, y, z: True,
    "\tx <\n y ": lambda x, y, z: x < y,
    "(" * 900 + "x < y" + ")" * 900: lambda x, y, z: x < y,
    "-" * 1500 + "x < y": lambda x, y, z: x < y,
}


@pytest.mark.parametrize("text", MEANINGS, ids=lambda text: text[-40:])
def test_a_table_holds_what_python_computes(text):
    predicate = parse_predicate(text, SIZES)
    for values in itertools.product(*map(range, SIZES.values())):
        classes = dict(zip(SIZES, values, strict=True))
        cell = predicate.table[tuple(classes[stream] for stream in predicate.streams)]
        assert cell == MEANINGS[text](*values), classes


def test_stream_names_may_begin_like_keywords():
    predicate = parse_predicate(
        "note < order and android < 1", {"android": 2, "note": 2, "order": 2}
    )
    assert predicate.streams == ("android", "note", "order")
    assert np.argwhere(predicate.table).tolist() == [[0, 0, 1]]


def test_predicates_are_values():
    predicate = parse_predicate("z > y", SIZES)
    assert predicate.streams == ("y", "z")
    assert {predicate} == {pickle.loads(pickle.dumps(predicate)), parse_predicate("z > y", SIZES)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x < w", "unknown stream 'w'"),
        ("X < y", "did you mean 'x'"),
        ("alldifferent(x, y)", "did you mean 'all_different'"),
        ("x + y", "truth value"),
        ("x and y < 1", "truth value"),
        ("x <", "ends too early"),
        ("", "ends too early"),
        ("x < < y", "column 5"),
        ("x / y == 1", "column 3"),
        ("x < 1.5", "column 6"),
        ("1 < 2", "reads no stream"),
        ("abs(x, y) < 1", "one argument"),
        ("all_different(x)", "two or more"),
        ("x * 99999999999 * 99999999999 > 0", r"2\^53"),
        ("x < " + "9" * 400, r"2\^53"),
        ("x < y " * 1000, "limit is 2,000"),
        ("open('f', 'w')", "column 6"),
        ("x.real < 1", "column 2"),
        (3, "is text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_predicate_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_predicate(text, SIZES)


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(InputError, match="combinations"):
        parse_predicate("a + b < c + d", dict.fromkeys("abcd", 1000))


@pytest.fixture
def spec():
    predicates = {"p": "z < x + y", "q": "all_different(x, y, z)", "r": "y > 1", "s": "x < 0"}
    return Spec("p U (q & r & s & free)", groups=streams(z=3, x=2, y=4), predicates=predicates)


def test_the_layer_equals_enumeration(spec):
    torch.manual_seed(0)
    logits = torch.randn(1, 5, len(spec.class_atoms), dtype=torch.float64, requires_grad=True)
    traces = probabilities(spec, logits)
    texts = {name: predicate.text for name, predicate in spec.predicates.items()}
    groups = dict(zip(spec.group_names, spec.groups, strict=True))
    truths = [
        Spec(name, spec.class_atoms, groups, texts).satisfied(letters(spec)[:, None])
        for name in texts
    ]
    expected = letter_weights(spec, traces[0]) @ torch.tensor(np.array(truths)).double().T
    expected = torch.cat([traces[0], expected], dim=1)

    result = PredicateLayer(spec)(traces)[0]
    torch.testing.assert_close(result, expected)
    direction = torch.randn_like(result)
    torch.testing.assert_close(
        torch.autograd.grad(result, logits, direction, retain_graph=True),
        torch.autograd.grad(expected, logits, direction),
    )


def test_the_layer_ignores_padding(spec):
    torch.manual_seed(0)
    layer = PredicateLayer(spec)
    traces = probabilities(spec, torch.randn(2, 3, len(spec.class_atoms)))
    alone = layer(traces[:1, :1])
    traces[0, 1:] = torch.nan
    result = layer(traces.requires_grad_(), [1, 3])
    torch.testing.assert_close(result[:1, :1], alone)
    result.sum().backward()
    assert traces.grad.isfinite().all()
    assert not traces.grad[0, 1:].any()


def test_the_layer_names_the_place_of_a_bad_value(spec):
    traces = torch.full((2, 3, len(spec.class_atoms)), 0.25)
    traces[1, 2, 4] = 7
    with pytest.raises(InputError, match=r"trace 1 holds 7\.0 at instant 2"):
        PredicateLayer(spec)(traces)


def test_rounding_never_takes_a_predicate_past_one():
    torch.manual_seed(0)
    spec = Spec("p", groups=streams(x=10, y=10), predicates={"p": "x + y > 0"})
    traces = probabilities(spec, 20 * torch.randn(50, 20, 20))
    assert PredicateLayer(spec)(traces).max() == 1
