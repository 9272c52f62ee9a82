import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from nesybench.cli import main
from nesybench.tasks import generate, load_suite, mnist
from nesybench.tasks.images import ImageSet
from support.plugins import isolated_plugins  # noqa: F401


def test_honest_rows_pass_and_are_not_called_verified(results):
    before = {file: file.stat().st_mtime_ns for file in (results.home / "out").rglob("*")}
    status, text = results.verify("--no-train", plugin=False)
    assert status == 0
    for check in ("rows agree", "stored run", "task hash", "test labels", "data hash"):
        assert f"{check} 9 0 0" in text
    assert "9 rows not replayed" in text
    assert "verified" not in text
    assert before == {file: file.stat().st_mtime_ns for file in (results.home / "out").rglob("*")}


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("image_accuracy", "0.999"),
        ("image_accuracy", ""),
        ("unseen_image_accuracy", "0.999"),
        ("train_seconds", "0.00001"),
        ("status", "failed"),
        ("backend", "triton"),
    ],
)
def test_a_cell_that_differs_from_the_stored_run_fails(results, column, value):
    results.alone(**{column: value})
    status, text = results.verify("--no-train")
    assert status == 1
    assert "results.csv, line 2: tiny/classes mean(power=2) seed 0" in text
    assert f"stored run: {column} is" in text


@pytest.mark.parametrize("task", ["classes", "facts"])
@pytest.mark.parametrize("suite", [True, False])
def test_an_edit_of_row_and_curve_still_contradicts_the_confusion(results, task, suite):
    results.alone(task=task)
    assert results.verify("--no-train", suite=suite)[0] == 0
    results.alone(task=task, image_accuracy=0.999, permuted_image_accuracy="")
    record = results.record()
    record["row"]["image_accuracy"] = record["curves"]["image_accuracy"][-1] = 0.999
    results.store(record)
    status, text = results.verify("--no-train", suite=suite)
    assert status == 1
    assert "in the confusion matrices" in text


@pytest.mark.parametrize(
    ("part", "name", "change", "message"),
    [
        ("curves", "sequence_accuracy", lambda curve: [*curve[:-1], 0.01], "0.01 in its curve"),
        ("curves", "loss", lambda curve: curve[1:], "epochs is 3, but 2 in the loss curve"),
        ("curves", "loss", lambda curve: "text", "malformed"),
        ("confusion", "x", lambda counts: [[1, 2], [3]], "malformed"),
        ("confusion", "x", lambda counts: (2 * np.array(counts)).tolist(), "count other images"),
    ],
)
def test_stored_numbers_must_fit_the_row_and_the_data(results, part, name, change, message):
    results.alone()
    record = results.record()
    record[part][name] = change(record[part][name])
    results.store(record)
    status, text = results.verify("--no-train")
    assert status == 1
    assert message in text


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"data_hash": "d0"}, "data hash: data_hash is d0"),
        ({"task_hash": "t0"}, "task hash: task_hash is t0"),
        ({"seed": 7, "training_seed": 7}, "data hash: data_hash is"),
        ({"training_seed": 7}, "training_seed is 7"),
        ({"epochs": 30}, "epochs is 30, but 3"),
        ({"settings": "validation"}, "task hash: task_hash is"),
        ({"task": "invented"}, "has no task 'invented'"),
        ({"majority_accuracy": 0.999}, "majority_accuracy is 0.999"),
        ({"sequence_accuracy": 0.911}, "no whole number of the 50 test sequences"),
        ({"sequence_accuracy": 1, "balanced_accuracy": 0.5}, "can't both hold"),
        ({"image_accuracy": 0.9, "permuted_image_accuracy": 0.8}, "its upper bound"),
        ({"permuted_image_accuracy": 1, "shortcut": "none"}, "has no shortcut"),
    ],
)
def test_a_bare_table_is_checked_against_the_task_and_its_data(results, cells, message):
    results.write([results.alone() | cells])
    results.journal.unlink()
    status, text = results.verify("--no-train")
    assert status == 1
    assert message in text
    assert "stored run, 1 row: there is no" in text


def test_two_copies_of_a_run_must_agree_unless_they_are_replicas(results):
    row = results.alone()
    results.journal.unlink()
    results.write([row, row, row | {"unseen_image_accuracy": 0.5}])
    status, text = results.verify("--no-train")
    assert status == 1
    assert "line 4: tiny/classes mean(power=2) seed 0: rows agree: unseen_image_accuracy" in text
    assert "1 row did not pass" in text
    results.write([row, row | {"unseen_image_accuracy": 0.5, "machine": "other"}])
    assert results.verify("--no-train")[0] == 0


def test_dropped_rows_and_damaged_lines_are_noted(results):
    results.write(results.rows()[2:])
    with results.journal.open("a") as journal:
        journal.write('[]\n{"row": {"seed"')
    status, text = results.verify("--no-train")
    assert status == 0
    assert "2 of the runs in" in text
    assert "line 10 is damaged" in text
    assert "line 11 is damaged" in text


def test_a_spreadsheets_copy_gives_the_same_report(results):
    expected = results.verify("--no-train")

    def saved(column, cell):
        measured = cell and ("accuracy" in column or "seconds" in column)
        return (
            f"{float(cell):.9f}".replace(".", ",") if measured else cell.replace("false", "FALSE")
        )

    rows = results.rows()
    columns = sorted(rows[0])
    lines = [columns, *([saved(column, row[column]) for column in columns] for row in rows)]
    text = "".join(";".join(f'"{cell}"' for cell in line) + "\r\n" for line in lines)
    results.table.write_text(f"My results\r\n\r\n{text}", encoding="utf-8-sig", newline="")
    assert results.verify("--no-train") == expected


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"suite": "theirs"}, "the suite 'theirs' is not installed"),
        ({"suite_version": 2}, "is at version 1 here, and the rows are of version 2"),
        ({"settings": "noise=3"}, "the settings 'noise=3' are unknown"),
    ],
)
def test_a_task_that_this_machine_lacks_is_reported_and_not_failed(results, cells, reason):
    results.alone(**cells)
    status, text = results.verify("--no-train")
    assert status == 0
    assert reason in text
    assert "data hash 0 0 1" in text


@pytest.fixture
def mnist_row(results, monkeypatch):
    """A row of a standard MNIST task, made where some ten-class images passed for MNIST."""
    images = ImageSet(np.zeros((700, 2, 2), np.uint8), np.arange(700) % 10)
    task = load_suite("formula-complexity").select("mnist-set2-c4")[0]
    with monkeypatch.context() as patch:
        patch.setattr("nesybench.tasks.data.load_images", lambda *arguments: images)
        data = generate(task, 3)
    negatives = float((~data.test.labels).mean())
    row = {"suite": task.suite, "task": task.name, "module": "gru", "seed": 3, "status": "ok"}
    row |= {"image_accuracy": 0.25, "sequence_accuracy": negatives, "balanced_accuracy": 0.5}
    row |= {"majority_accuracy": negatives, "task_hash": task.hash, "data_hash": data.hash}
    results.write([row])
    results.journal.unlink()
    return row


def test_labels_are_checked_without_mnist_and_nothing_is_downloaded(results, mnist_row, downloads):
    status, text = results.verify("--no-train")
    assert status == 0
    assert "test labels 1 0 0 data hash 0 0 1" in text
    assert "MNIST is not on this machine" in text
    results.write([mnist_row | {"majority_accuracy": 0.5}])
    assert results.verify("--no-train")[0] == 1
    assert downloads == []


def test_a_replay_without_mnist_is_no_success(results, mnist_row, downloads):
    status, text = results.verify()
    assert status == 2
    assert "could not be downloaded" in text
    assert "no row could be replayed" in text
    assert downloads == ["MNIST"]


def test_damaged_images_are_bad_input_and_not_the_rows_fault(results, mnist_row, tmp_path):
    for name in mnist.FILES:
        (tmp_path / name).write_text("x")
    status, text = results.verify("--no-train", "--data-dir", tmp_path)
    assert status == 2
    assert "is damaged" in text


def test_folders_are_searched_and_each_table_has_its_own_journal(results):
    shutil.copytree(results.home / "out", results.home / "more")
    shutil.move(results.home / "more", results.home / "out/nested")
    assert "18 rows in 2 files" in results.verify("--no-train")[1]
    records = list(map(json.loads, results.journal.read_text().splitlines()))
    results.store(records[0])
    assert "stored run 10 0 8" in results.verify("--no-train")[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["--data-dir", "nowhere"], f"the data folder {Path('nowhere').resolve()} does not exist"),
        (["--suite", "nowhere.toml"], "can't read the suite file"),
        (["--tolerance", "nan"], "the tolerance is a fraction"),
        (["--tasks", "none"], "no row matches"),
    ],
)
def test_bad_arguments(results, flags, message):
    status, text = results.verify(*flags)
    assert status == 2
    assert message in text


def test_bad_files(results):
    results.alone(image_accuracy="high")
    assert results.verify("--no-train")[0] == 2
    results.table.write_text(results.table.read_text().splitlines()[0])
    assert results.verify("--no-train") == (2, "nesybench: error: the results have no rows")
    with pytest.raises(SystemExit, match="2"):
        main(["verify", str(results.table), "--all", "--no-train"])
