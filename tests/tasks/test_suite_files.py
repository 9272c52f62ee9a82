import pickle
import re
from dataclasses import replace

import pytest

from nesybench.errors import InputError
from nesybench.tasks import load_suite
from support.suites import write_task

ALARMS = """
name = "alarms"
version = 3

[defaults]
images = "digits"
perception = "mlp"
learning_rate = 3e-3
epochs = 30
classes = 2

[[task]]
name = "answered"
formula = "G(x0 -> F y1)"
streams = ["x", "y"]
length = [2, 10]

[[task]]
name = "long"
formula = "F go & F(tired & v2)"
epochs = 5
length = 40
streams = [
    { name = "light", atoms = ["stop", "go"], class_weights = [3, 1] },
    { name = "cab", images = "scenes", output = "sigmoid", atoms = ["tired"] },
    { name = "v", images = "glyphs", classes = 3 },
]
"""


@pytest.fixture
def alarms(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(ALARMS)
    return path


def test_tasks_take_their_own_keys_over_the_defaults(alarms):
    suite = load_suite(alarms)
    answered, long = suite.tasks
    assert (suite.name, suite.version, suite.seeds) == ("alarms", 3, 10)
    assert (answered.epochs, answered.length, answered.batch_size) == (30, (2, 10), 64)
    assert answered.spec.groups == (("x0", "x1"), ("y0", "y1"))
    assert (long.epochs, long.length, long.suite_version) == (5, (40, 40), 3)
    assert long.spec.class_atoms == ("stop", "go", "tired", "v0", "v1", "v2")
    assert long.spec.group_names == ("light", "v")
    assert [stream.weights for stream in long.streams[:2]] == [(0.75, 0.25), (0.5,)]
    assert pickle.loads(pickle.dumps(long)) == long


def test_a_file_saved_on_windows_is_the_same_suite(alarms):
    before = load_suite(alarms)
    alarms.write_text(ALARMS, encoding="utf-8-sig", newline="\r\n")
    assert load_suite(alarms) == before


def test_select_takes_names_and_patterns(alarms):
    suite = load_suite(alarms)
    assert suite.select(["long", "a*", "long"]) == suite.select(None) == suite.tasks
    assert suite.select("long") == suite.tasks[1:]
    with pytest.raises(InputError, match="did you mean 'answered'"):
        suite.select(["anwsered"])


def test_the_hash_follows_the_meaning(tmp_path):
    task = write_task(tmp_path)
    same = [{"name": "other"}, {"formula": "G( x0->F(y1) )"}, {"class_weights": [7, 7]}]
    assert {write_task(tmp_path, **keys).hash for keys in same} == {task.hash}
    different = [
        {"formula": "G(x0 -> F y0)"},
        {"formula": "F p", "predicates": {"p": "x < y"}},
        {"formula": "F p", "predicates": {"p": "x > y"}},
        {"classes": 3},
        {"class_weights": [1, 2]},
        {"images": "glyphs"},
        {"image_size": 12},
        {"perception": "cnn"},
        {"learning_rate": 0.1},
        {"epochs": 2},
        {"batch_size": 8},
        {"length": 5},
        {"sequences": 50},
        {"train_sequences": 50},
        {"labels": "balanced"},
        {"label_noise": 0.1},
        {"test_images": "shared"},
    ]
    hashes = {task.hash, *(write_task(tmp_path, **keys).hash for keys in different)}
    assert len(hashes) == len(different) + 1


def test_changed_settings_make_another_task(tmp_path):
    task = write_task(tmp_path)
    changed = task.changed(epochs=5, validation=True)
    assert (task.settings, changed.settings) == ("", "epochs=5 validation")
    assert len({task.hash, changed.hash, replace(changed, validation=False).hash}) == 3
    for same in (task.changed(epochs=30), task.changed(epochs=5).changed(epochs=30)):
        assert (same.hash, same.settings) == (task.hash, "")
    with pytest.raises(InputError, match="epochs"):
        task.changed(epochs=0)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"epoch": 3}, "unknown key 'epoch'; did you mean 'epochs'"),
        ({"Formula": "x0", "formula": None}, "did you mean 'formula'"),
        ({"streams": [{"name": "x", "clases": 2}]}, "did you mean 'classes'"),
        ({"formula": "F z1"}, "unknown atom 'z1'"),
        ({"formula": "F x2"}, "unknown atom 'x2'"),
        ({"formula": None}, "either formula or relations"),
        ({"relations": "before(x1, y1)"}, "either formula or relations"),
        ({"name": None}, "name is missing"),
        ({"name": "../up"}, "name may hold"),
        ({"classes": None}, "classes is missing"),
        ({"classes": 1}, "at least 2 classes"),
        ({"streams": None}, "streams is missing"),
        ({"streams": "x, y"}, "streams: input should be a valid list"),
        ({"streams": [1]}, "a stream is a name or a table"),
        ({"streams": ["x", "y", "x"]}, "2 streams are named 'x'"),
        ({"streams": ["x", {"name": "y", "output": "sigmoid"}]}, "share a network"),
        ({"epochs": "30"}, "epochs: input should be a valid integer; got '30'"),
        ({"epochs": True}, "epochs"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"labels": "even"}, "'natural' or 'balanced'"),
        ({"label_noise": 10}, "label_noise"),
        ({"length": 0}, "length"),
        ({"length": [10, 2]}, "[shortest, longest]"),
        ({"length": [1, 2, 3]}, "length"),
        ({"length": 100_000, "sequences": 1_000_000}, "past the limit"),
        ({"class_weights": [1, 2, 3]}, "3 entries, for 2 classes"),
        ({"class_weights": [1, -1]}, "class_weights"),
        ({"train_sequences": 900}, "only 800"),
        ({"recorded": "a.csv", "length": 3}, "length doesn't apply"),
    ],
)
def test_a_bad_task_is_refused_with_the_cause(tmp_path, keys, cause):
    with pytest.raises(InputError, match=rf"suite\.toml: task .*{re.escape(cause)}"):
        write_task(tmp_path, **keys)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no [[task]]"),
        (b"name = alarms", "line 1"),
        (b"[task]\nname = 'a'", "double brackets"),
        (b"[[tasks]]\nname = 'a'", "did you mean 'task'"),
        (b"[defaults]\nimage = 'a'", "[defaults]: unknown key 'image'"),
        (ALARMS.replace('"long"', '"answered"').encode(), "2 tasks are named 'answered'"),
        (ALARMS.encode("utf-16"), "not UTF-8"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(alarms, content, cause):
    alarms.write_bytes(content)
    with pytest.raises(InputError, match=re.escape(cause)):
        load_suite(alarms)


def test_a_missing_suite_is_named(tmp_path):
    with pytest.raises(InputError, match="did you mean 'quick'"):
        load_suite("quik")
    with pytest.raises(InputError, match=r"gone\.toml: can't read"):
        load_suite(tmp_path / "gone.toml")
