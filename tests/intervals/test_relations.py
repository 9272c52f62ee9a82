"""Stated relations: their LTLf formula and their sampler, against Allen's definitions."""

import operator
import pickle
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from nesybench import Spec, create_module
from nesybench.errors import InputError
from nesybench.logic.relations import parse_relations
from nesybench.tasks import generate, load_suite
from nesybench.tasks.symbols import atom_traces, sample_symbols

# On half-open runs [i, j) and [k, m).
ALLEN = {
    "before": lambda i, j, k, m: j < k,
    "after": lambda i, j, k, m: m < i,
    "meets": lambda i, j, k, m: j == k,
    "met_by": lambda i, j, k, m: m == i,
    "overlaps": lambda i, j, k, m: i < k < j < m,
    "overlapped_by": lambda i, j, k, m: k < i < m < j,
    "starts": lambda i, j, k, m: i == k and j < m,
    "started_by": lambda i, j, k, m: i == k and m < j,
    "during": lambda i, j, k, m: k < i and j < m,
    "contains": lambda i, j, k, m: i < k and m < j,
    "finishes": lambda i, j, k, m: k < i and j == m,
    "finished_by": lambda i, j, k, m: i < k and j == m,
    "equals": lambda i, j, k, m: (i, j) == (k, m),
}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def edges(column):
    """Where the column switches on or off: two places if it has one run."""
    return tuple(np.flatnonzero(np.diff(column, prepend=False, append=False)).tolist())


@pytest.fixture(scope="module")
def short():
    """Every trace of a and b up to length 6, with its runs if there is one of each."""
    rows = [row for n in range(1, 7) for row in product(product([0, 1], repeat=2), repeat=n)]
    traces = np.array([row + ((0, 0),) * (6 - len(row)) for row in rows], bool)
    runs = [(edges(trace[:, 0]), edges(trace[:, 1])) for trace in traces]
    runs = [(*a, *b) if len(a) == len(b) == 2 else None for a, b in runs]
    return traces, np.array([len(row) for row in rows]), runs


def assert_means(text, oracle, short):
    traces, lengths, runs = short
    spec = Spec(relations=text, atoms=["a", "b"])
    expected = [run is not None and bool(oracle(*run)) for run in runs]
    assert spec.satisfied(traces, lengths).tolist() == expected
    return spec, expected


@pytest.mark.parametrize("name", ALLEN)
def test_each_relation_on_all_short_traces(name, short):
    spec, holds = assert_means(f"{name}(a, b)", ALLEN[name], short)
    traces, lengths, _ = short
    values = create_module("iltn", spec)(torch.tensor(traces).double(), torch.tensor(lengths))
    assert values[holds].tolist() == pytest.approx([1] * sum(holds), abs=1e-4)
    assert values[~traces.any(1).all(1)].max() < 1e-4


@pytest.mark.parametrize("sign", COMPARISONS)
@pytest.mark.parametrize("n", [0, 1, 2, 5])
def test_durations_on_all_short_traces(sign, n, short):
    text = f"duration(a) {sign} {n} & duration(b) > 0"
    assert_means(text, lambda i, j, k, m: COMPARISONS[sign](j - i, n), short)


def test_connectives_apply_only_where_the_events_occur(short):
    text = "!before(a, b) & duration(b) <= 2 | meets(b, a) -> starts(a, b)"
    assert_means(
        text,
        lambda i, j, k, m: not ((j >= k and m - k <= 2) or m == i) or (i == k and j < m),
        short,
    )


def test_relations_are_values():
    relations = parse_relations("met_by(Go, last_seen) & duration(c) >= 150")
    assert relations.events == ("last_seen", "Go", "c")
    assert {relations} == {pickle.loads(pickle.dumps(relations))}
    assert relations != parse_relations("meets(Go, last_seen) & duration(c) >= 150")
    assert relations.formula().depth > 150


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("overlap(a, b)", "did you mean 'overlaps'"),
        ("before(a)", "takes 2"),
        ("duration(a)", "compare a duration"),
        ("before(a, b) > 2", "only a duration"),
        ("duration(a) > 2.5", "whole number"),
        ("duration(a) > " + "9" * 5000, "up to 150"),
        ("before(a, b) and meets(a, b)", "column 14"),
        ("", "end of formula"),
        ("!" * 5000 + "before(a, b)", "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_relations_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_relations(text)


def task_of(tmp_path, relations, **keys):
    keys = {"streams": ["x", "y"], "classes": 3, "length": 4, "sequences": 6000} | keys
    lines = "\n".join(f"{key} = {value!r}" for key, value in keys.items())
    path = tmp_path / "own.toml"
    path.write_text(
        f'name = "own"\nversion = 1\n[[task]]\nname = "t"\nrelations = "{relations}"\n{lines}'
    )
    return load_suite(path).tasks[0]


@pytest.mark.parametrize("labels", ["natural", "balanced"])
@pytest.mark.parametrize("second", ["y2", "x2"])
def test_placements_are_uniform_and_labels_are_allens(tmp_path, labels, second):
    task = task_of(tmp_path, f"meets(x1, {second})", labels=labels, class_weights=[5, 1, 2])
    classes, _, truths = sample_symbols(task, np.random.default_rng(0))
    column = "xy".index(second[0])
    runs = [(*edges(trace[:, 0] == 1), *edges(trace[:, column] == 2)) for trace in classes]
    assert truths.tolist() == [ALLEN["meets"](*run) for run in runs]
    possible = [
        (i, j, k, m)
        for (i, j), (k, m) in product(combinations(range(5), 2), repeat=2)
        if column or j <= k or m <= i
    ]
    counts = Counter(runs)
    assert set(counts) == set(possible)
    if labels == "balanced":
        assert truths.mean() == 0.5
    for side in [[True], [False]] if labels == "balanced" else [[True, False]]:
        assert chisquare([counts[r] for r in possible if ALLEN["meets"](*r) in side]).pvalue > 1e-3
    if column:
        shown = classes[..., 0]
        assert (shown == 0).sum() / (shown == 2).sum() == pytest.approx(2.5, rel=0.1)


@pytest.mark.parametrize(
    ("relations", "keys", "message"),
    [
        ("overlaps(x1, x2)", {}, "never hold at any"),
        ("before(x1, y2)", {"length": [2, 6]}, "never hold at length 2"),
        ("duration(x1) < 9", {}, "always hold"),
        ("before(x1, x2)", {"length": [1, 6]}, "can't each have one run at length 1"),
    ],
)
def test_impossible_tasks_are_refused(tmp_path, relations, keys, message):
    with pytest.raises(InputError, match=message):
        generate(task_of(tmp_path, relations, labels="balanced", **keys), 0)


@pytest.mark.parametrize("task", load_suite("events").tasks, ids=str)
def test_the_suite_has_balanced_labels_and_one_run_per_event(task):
    test = generate(task, 0).test
    assert test.labels.mean() == 0.5
    facts = atom_traces(task.streams, test.classes)
    for event in task.spec.relations.events:
        column = facts[..., task.spec.atoms.index(event)]
        assert all(len(edges(row)) == 2 for row in column)
