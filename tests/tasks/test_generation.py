import random
from itertools import product

import numpy as np
import pytest
from scipy.stats import chisquare

from nesybench.automata.categorical import class_automaton
from nesybench.errors import InputError
from nesybench.logic import random_formula
from nesybench.tasks import check_task, generate, label_traces
from nesybench.tasks.balanced import LabelSampler
from nesybench.tasks.symbols import sample_symbols
from support.suites import write_task

MIXED = [
    {"name": "f", "images": "scenes", "output": "sigmoid", "atoms": ["a", "b"]},
    {"name": "x", "classes": 3, "class_weights": [1, 2, 3]},
]


def all_traces(task, length):
    """Every trace of one length, in lexicographic order, with its probability and label."""
    chances = [
        stream.weights
        if stream.output == "softmax"
        else [
            np.prod([p if mask >> k & 1 else 1 - p for k, p in enumerate(stream.weights)])
            for mask in range(stream.symbols)
        ]
        for stream in task.streams
    ] * length
    traces = np.array(list(product(*(range(len(c)) for c in chances))), np.int32)
    probabilities = np.prod(list(product(*chances)), axis=1)
    traces = traces.reshape(len(traces), length, -1)
    return traces, probabilities, label_traces(task, traces, np.full(len(traces), length))


def assert_drawn_from(task, classes, probabilities):
    sizes = [stream.symbols for stream in task.streams] * classes.shape[1]
    codes = np.ravel_multi_index(classes.reshape(len(classes), -1).T, sizes)
    counts, possible = np.bincount(codes, minlength=len(probabilities)), probabilities > 0
    assert not counts[~possible].any()
    expected = probabilities[possible] / probabilities.sum() * len(classes)
    assert chisquare(counts[possible], expected).pvalue > 1e-4


@pytest.mark.parametrize(
    "keys",
    [
        {"formula": "G(x0 -> X y1)", "class_weights": [2, 1]},
        {"formula": "(a U x2) & F !b", "streams": MIXED, "class_weights": [0.3, 0.6]},
        {"formula": "p & X(q | p)", "classes": 3, "predicates": {"p": "x < y", "q": "x + y == 2"}},
    ],
    ids=["softmax", "sigmoid", "predicates"],
)
def test_samples_follow_the_enumerated_distribution(tmp_path, keys):
    rng = np.random.default_rng(0)
    task = write_task(tmp_path, **keys, length=[1, 2], sequences=60_000, labels="balanced")
    _, probabilities, truth = all_traces(task, 2)
    classes, lengths, labels = sample_symbols(task, rng)
    assert labels.mean() == 0.5
    assert not classes[lengths == 1, 1].any()
    for label in (False, True):
        drawn = classes[(lengths == 2) & (labels == label)]
        assert_drawn_from(task, drawn, probabilities * (truth == label))

    task = write_task(tmp_path, **keys, length=2, sequences=60_000)
    assert_drawn_from(task, sample_symbols(task, rng)[0], probabilities)


def test_label_probabilities_equal_enumeration_on_generated_formulas(tmp_path):
    formulas, rng = random.Random(0), np.random.default_rng(0)
    for _ in range(40):
        formula = random_formula(formulas, ["x0", "x1", "y0", "y1"], 7)
        task = write_task(tmp_path, formula=str(formula), class_weights=[1, 3])
        _, probabilities, truth = all_traces(task, 3)
        for label in (False, True):
            sampler = LabelSampler(class_automaton(task.spec), [(0.25, 0.75)] * 2, label, 3)
            expected = probabilities[truth == label].sum()
            assert np.exp(sampler.log_probabilities[3]) == pytest.approx(expected, abs=1e-12)
            if expected:
                lengths = np.full(20, 3)
                assert (label_traces(task, sampler.sample(lengths, rng), lengths) == label).all()


def test_a_label_too_rare_for_float64_is_still_sampled(tmp_path):
    task = write_task(tmp_path, formula="G x0", classes=10, length=1000, labels="balanced")
    train = generate(task, 0).train
    assert train.labels.mean() == 0.5
    assert not train.classes[train.labels, :, 0].any()
    assert np.bincount(train.classes[train.labels, :, 1].ravel()).min() > 39_000


def test_each_label_is_drawn_at_the_lengths_that_allow_it(tmp_path):
    train = generate(write_task(tmp_path, formula="X X X x0", labels="balanced"), 0).train
    assert set(train.lengths[train.labels]) == set(range(4, 11))
    assert set(train.lengths[~train.labels]) == set(range(2, 11))


def test_sequences_index_images_of_their_classes(tmp_path):
    streams = [*MIXED, {"name": "y", "classes": 2}]
    task = write_task(tmp_path, formula="F(a & x2 & y1)", streams=streams)
    data = generate(task, 3)
    assert (len(data.train), len(data.test)) == (800, 200)
    assert set(data.train.lengths) == set(range(2, 11))
    for part in (data.train, data.test):
        assert not part.images[~part.real].any()
        facts, x, y = np.moveaxis(part.classes, -1, 0)
        assert (part.labels == ((facts & 1 == 1) & (x == 2) & (y == 1)).any(axis=1)).all()
        for column, stream in enumerate(task.streams):
            shown = data.pools[stream.images].classes[part.images[part.real, column]]
            assert (shown == part.classes[part.real, column]).all()
    assert set(data.pools["digits"].classes[data.pools["digits"].unseen]) == {0, 1, 2}
    assert set(data.pools["scenes"].classes[data.pools["scenes"].unseen]) == {0, 1, 2, 3}


def images_of(sequences):
    return set(sequences.images[sequences.real].ravel())


def test_test_images_are_disjoint_unless_the_suite_shares_them(tmp_path):
    data = generate(write_task(tmp_path), 0)
    unseen = set(data.pools["digits"].unseen)
    assert images_of(data.test) == unseen
    assert not images_of(data.train) & unseen
    shared = generate(write_task(tmp_path, test_images="shared"), 0)
    assert images_of(shared.test) <= images_of(shared.train) == images_of(data.train)


@pytest.mark.parametrize("test_images", ["disjoint", "shared"])
def test_validation_never_touches_the_test_data(tmp_path, test_images):
    task = write_task(tmp_path, test_images=test_images)
    standard, tuning = generate(task, 0), generate(task.changed(validation=True), 0)
    assert (len(tuning.train), len(tuning.test)) == (640, 160)
    assert (np.vstack([tuning.train.classes, tuning.test.classes]) == standard.train.classes).all()
    held_out = set(tuning.pools["digits"].unseen)
    assert held_out
    assert not held_out & images_of(tuning.train)
    used = images_of(tuning.train) | images_of(tuning.test) | held_out
    assert not used & set(standard.pools["digits"].unseen)


def test_the_seed_alone_decides_the_data(tmp_path):
    task = write_task(tmp_path)
    first, again, other = generate(task, 0), generate(task.changed(epochs=1), 0), generate(task, 1)
    assert (first.hash, first.seed) == (again.hash, again.seed)
    assert first.hash != other.hash
    assert first.seed != other.seed
    assert first.pools["digits"].images is other.pools["digits"].images


def test_noise_and_scarcity_change_the_training_data_only(tmp_path):
    clean = generate(write_task(tmp_path, labels="balanced"), 0)
    noisy = generate(write_task(tmp_path, labels="balanced", label_noise=0.1), 0)
    scarce = generate(write_task(tmp_path, labels="balanced", train_sequences=100), 0)
    assert (noisy.train.labels != clean.train.labels).sum() == 80
    assert (noisy.train.images == clean.train.images).all()
    assert (len(scarce.train), scarce.train.labels.sum()) == (100, 50)
    for data in (noisy, scarce):
        assert (data.test.labels == clean.test.labels).all()
        assert (data.test.classes == clean.test.classes).all()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"formula": "F(x0 & x1)"}, "every training label is 0: the formula is never true"),
        ({"formula": "F x0 | F x1"}, "every training label is 1: the formula is always true"),
        ({"formula": "X X x0", "length": 2, "labels": "balanced"}, "never true at length 2"),
        ({"formula": "G x0", "length": 60}, 'too rare; set labels = "balanced"'),
        ({"classes": 11}, "has 10 classes, and the task asks for 11"),
        ({"images": "scenes"}, 'needs output = "sigmoid"'),
        ({"images": "digit"}, "did you mean 'digits'"),
    ],
)
def test_a_task_that_can_teach_nothing_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=f"task suite/t: .*{cause}"):
        check_task(write_task(tmp_path, **keys))


def test_balanced_labels_past_the_automaton_budget_are_refused(tmp_path):
    formula = f"F(x0 & {'X ' * 40} last)"
    with pytest.raises(InputError, match=r'too large .*labels = "natural"'):
        check_task(write_task(tmp_path, formula=formula, length=50, labels="balanced"))
