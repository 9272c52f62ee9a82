"""The shipped suites, against the protocol of Andreoni et al. (arXiv 2608.16443)."""

from dataclasses import replace

import numpy as np
import pytest

from nesybench.logic import TEMPLATES, parse
from nesybench.tasks import generate, load_suite
from nesybench.tasks.symbols import sample_symbols


def share_of_positives(task):
    return sample_symbols(
        replace(task, sequences=200_000 // task.length[1]), np.random.default_rng(0)
    )[2].mean()


def holds(x, y, z):
    """The four constraints of Set 1 and of Set 2 on one trace, by their quantifiers."""
    now = range(len(x))
    return [
        all(1 in y[t:] for t in now if x[t] == 0),
        all(3 not in x[t:] for t in now if y[t] == 2 or z[t] == 3),
        all(y[t + 1 : t + 2] == [5] for t in now if x[t] == 4),
        all(z[t + 1 : t + 2] != [7] for t in now if x[t] == 6 or y[t] == 5),
    ], [
        all(0 in x[: t + 1] for t in now if y[t] == 1),
        all(x[t - 1] == 3 for t in now[1:] if y[t] == 0 or z[t] == 2),
        4 not in x or 5 in y,
        not ((6 in x or 4 in y) and 7 in z),
    ]


def test_formula_complexity_labels_equal_a_direct_reading():
    for task in load_suite("formula-complexity").tasks:
        classes, lengths, labels = sample_symbols(task, np.random.default_rng(0))
        number, lines = int(task.name[-4]), int(task.name[-1]) // 2
        assert labels.tolist() == [
            all(holds(*trace[:length].T.tolist())[number - 1][:lines])
            for trace, length in zip(classes, lengths, strict=True)
        ]


def test_formula_complexity_follows_the_protocol():
    # Allowed to differ by three standard errors of a data set of 1,000 sequences.
    shares = {1: [0.65, 0.17, 0.14, 0.22], 2: [0.68, 0.13, 0.14, 0.14]}
    tasks = {task.name: task for task in load_suite("formula-complexity").tasks}
    assert len(tasks) == 16
    for images in ("mnist", "fmnist"):
        for number, expected in shares.items():
            for classes, share in zip((2, 4, 6, 8), expected, strict=True):
                task = tasks[f"{images}-set{number}-c{classes}"]
                assert [(s.images, s.classes) for s in task.streams] == [(images, classes)] * 3
                assert (task.length, task.epochs) == ((2, 10), 50)
                error = (share * (1 - share) / 1000) ** 0.5
                assert share_of_positives(task) == pytest.approx(share, abs=3 * error)


def test_sequence_length_follows_the_protocol():
    tasks = {task.name: task for task in load_suite("sequence-length").tasks}
    assert len(tasks) == 20
    for classes, share in ((4, 0.35), (8, 0.49)):
        for length in range(20, 201, 20):
            task = tasks[f"mnist-c{classes}-len{length}"]
            assert (task.length, task.epochs) == ((length, length), 30)
            assert task.spec == tasks[f"mnist-c{classes}-len20"].spec
        shortest = tasks[f"mnist-c{classes}-len20"]
        assert share_of_positives(shortest) == pytest.approx(share, abs=0.02)
    assert task.spec.formula == parse(
        "(((!y1 U x0) | G !y1) & ((!z3 U y2) | G !z3))"
        " | (((!x5 U z4) | G !x5) & ((!y7 U x6) | G !y7))"
    )


@pytest.mark.parametrize("name", ["formula-complexity", "sequence-length"])
def test_the_papers_suites_train_as_the_paper_does(name):
    suite = load_suite(name)
    assert suite.seeds == 10
    assert {
        (t.perception, t.image_size, t.learning_rate, t.batch_size, t.sequences, t.labels)
        for t in suite.tasks
    } == {("cnn", 32, 1e-4, 64, 1000, "natural")}
    assert {task.test_images for task in suite.tasks} == {"shared"}


def test_declare_has_every_template_in_every_form():
    assert {task.name for task in load_suite("declare").tasks} == {
        f"{images}-{template.replace('_', '-')}{form}"
        for images in ("digits", "mnist")
        for template in TEMPLATES
        for form in ("", "-2streams")
    }


@pytest.mark.parametrize("name", ["declare", "relational", "driving"])
def test_the_adapted_suites_are_balanced_with_disjoint_images(name):
    for task in load_suite(name).tasks:
        labels = sample_symbols(replace(task, sequences=40), np.random.default_rng(0))[2]
        assert (labels.sum(), task.test_images) == (20, "disjoint"), task.name


def test_relational_labels_equal_plain_arithmetic():
    (task,) = load_suite("relational").select(["digits-task6"])
    test = generate(task, 0).test
    for trace, length, label in zip(test.classes, test.lengths, test.labels, strict=True):
        x, y, z = trace[:length].T
        q_next = np.append((x + y == 2 * z)[1:], False)
        assert label == ((x + y == z) == q_next).all()
