"""Follows docs/suites.md and docs/suite-files.md as a reader would, outside the checkout."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from nesybench import registry
from nesybench.tasks import check_task, generate, load_suite
from nesybench.tasks.schema import StreamKeys, SuiteKeys, TaskKeys
from nesybench.training import Setup, train
from support.manuals import blocks, page
from support.suites import write_image

FILES = "suite-files.md"


def record_visits():
    """The manual's rows, then more of the same. An image's shade gives away its class."""
    header, *rows = csv.reader(blocks(FILES, "csv")[0].splitlines())
    rng = np.random.default_rng(0)
    for visit in range(100):
        bell, door = rng.random((2, 3)) < 0.5
        label = all(door[t:].any() for t in range(3) if bell[t])
        for t in range(3):
            shown = {"bell": "ring" if bell[t] else "quiet", "door": "open" if door[t] else "shut"}
            rows += [[visit, t, s, f"{visit}/{t}{s}.png", label, c] for s, c in shown.items()]
    for row in rows:
        write_image(Path(row[3]), {"quiet": 0, "ring": 255, "shut": 200, "open": 50}[row[5]])
    with Path("visits.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in blocks(FILES, "toml"):
        Path(code.split()[1]).write_text(code)  # each starts with "# its-name"
    for number in range(10):
        write_image(Path(f"photos/{'cat' if number < 5 else 'dog'}/{number}.jpg"), 25 * number)
    record_visits()


@pytest.mark.usefixtures("project")
def test_every_example_is_a_sound_suite(caplog):
    commands = [shlex.split(line) for script in blocks(FILES, "sh") for line in script.splitlines()]
    assert {words[2] for words in commands} == {file.name for file in Path().glob("*.toml")}
    for words in commands:
        check_task(*load_suite(words[2]).tasks)
    assert not caplog.text
    exec(*blocks(FILES, "python"), {})


@pytest.mark.usefixtures("project")
def test_the_recorded_example_learns_the_same_without_its_classes():
    def learn():
        (task,) = load_suite("visits.toml").tasks
        return train(task, generate(task, 0), "diffltlf-product", 0, Setup(backend="torch"))

    known, file = learn(), Path("visits.csv")
    file.write_text(file.read_text().replace("class", "note"))
    unknown = learn()
    assert known.metrics["image_accuracy"] > 0.95
    assert unknown.metrics["image_accuracy"] is unknown.metrics["unseen_image_accuracy"] is None
    assert unknown.curves["loss"] == known.curves["loss"]


def test_the_reference_names_every_key():
    keys = {*SuiteKeys.model_fields, *TaskKeys.model_fields, *StreamKeys.model_fields}
    assert keys <= set(re.findall(r"^\| `\[*(\w+)", page(FILES), re.MULTILINE))


def test_the_list_of_suites_is_current():
    listed = re.findall(
        r"^\| \[`(.+)`\]\(.*?\) \| (\d+) \| (\d+) ", page("suites.md"), re.MULTILINE
    )
    suites = map(load_suite, registry.suites())
    assert set(listed) == {(s.name, str(len(s.tasks)), str(s.seeds)) for s in suites}
