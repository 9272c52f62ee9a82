import re

import pytest

from nesybench.verify import replay
from support.plugins import isolated_plugins  # noqa: F401

ELSEWHERE = {"machine": "mother", "hardware": "Another CPU", "versions": "torch=2.11.0"}


def test_every_row_replays_exactly_in_worker_processes(results):
    """The rows include module options, a plugin, sigmoid outputs, --epochs and --validation."""
    status, text = results.verify("--all", "--jobs", "2")
    assert status == 0
    assert text.count("No fault found. 9 rows verified by an exact replay.") == 1
    assert "not replayed" not in text


@pytest.mark.parametrize("column", ["image_accuracy", "unseen_image_accuracy"])
def test_a_tiny_edit_fails_a_replay_on_the_same_machine(results, trained, column):
    row = results.alone()
    results.write([row | {column: float(row[column]) + 1e-4, "permuted_image_accuracy": ""}])
    results.journal.unlink()
    assert results.verify("--no-train")[0] == 0
    status, text = results.verify()
    assert status == 1
    assert f"replay: {column} is" in text
    assert "verified" not in text


def test_an_edited_curve_fails_a_replay(results, trained):
    results.alone()
    record = results.record()
    record["curves"]["loss"][0] *= 0.9
    results.store(record)
    status, text = results.verify()
    assert status == 1
    assert "the loss curve in runs.jsonl is not the replay's" in text


def test_a_sample_can_be_drawn_again_and_the_rest_is_not_verified(results, trained):
    status, text = results.verify("--sample", "2")
    assert status == 0
    assert "2 rows verified by an exact replay. 7 rows not replayed" in text
    results.verify("--sample", "2", "--sample-seed", re.search(r"--sample-seed (\d+)", text)[1])
    assert len(trained) == 4
    assert [run.key for run in trained[:2]] == [run.key for run in trained[2:]]


def test_filters_narrow_the_replay_and_copies_are_trained_once(results, trained):
    results.write(results.rows() * 2)
    status, text = results.verify("--all", "--tasks", "cl*", "--modules", "mean")
    assert status == 0
    assert list(map(str, trained)) == [f"classes mean(power=2) seed {seed}" for seed in (0, 1)]
    assert "4 rows verified by an exact replay. 14 rows not replayed" in text


@pytest.mark.parametrize(
    ("column", "gap", "flags", "expected"),
    [
        ("unseen_image_accuracy", 0.02, [], 0),
        ("unseen_image_accuracy", 0.04, [], 1),
        ("unseen_image_accuracy", 0.04, ["--tolerance", "0.05"], 0),
        ("image_accuracy", -0.04, [], 1),
    ],
)
def test_a_row_from_elsewhere_gets_the_tolerance(results, trained, column, gap, flags, expected):
    row = results.alone()
    results.write([row | ELSEWHERE | {column: float(row[column]) + gap, "shortcut": ""}])
    results.journal.unlink()
    status, text = results.verify(*flags)
    assert status == expected
    assert ("Not reproduced" if expected else "1 row reproduced within the tolerance") in text
    assert "another machine, hardware, versions" in text
    assert "verified" not in text


def test_a_gap_elsewhere_is_shown_beside_the_other_seeds(results, trained):
    row = results.alone() | ELSEWHERE | {"permuted_image_accuracy": ""}
    failed = {"status": "failed", "seed": 1, "training_seed": 1, "image_accuracy": ""}
    others = [{"seed": n, "image_accuracy": n / 10, "suite_version": 2} for n in (2, 9)]
    rows = [row | cells | {"training_seed": cells["seed"]} for cells in (failed, *others)]
    results.write([row | {"image_accuracy": 0.999}, *rows])
    results.journal.unlink()
    status, text = results.verify()
    assert status == 1
    assert "proves no edit" in text
    assert "other seeds have image_accuracy from 0.200 to 0.900" in text
    assert len(trained) == 1


def test_a_gpu_row_is_replayed_on_the_cpu_and_never_as_exact(results, trained, monkeypatch):
    monkeypatch.setattr(replay, "gpus", list)
    results.alone("diffltlf-product", device="cuda", backend="triton", captured="true")
    results.journal.unlink()
    status, text = results.verify()
    assert status == 0
    assert "1 row reproduced within the tolerance" in text
    assert (trained[0].setup.device, trained[0].setup.backend) == ("cpu", None)


@pytest.mark.parametrize("journal", [True, False])
def test_the_recorded_back_end_is_used(results, trained, journal):
    results.alone("diffltlf-product")
    if not journal:
        results.journal.unlink()
    assert "1 row verified by an exact replay" in results.verify()[1]
    assert trained[0].setup.backend == "torch"


@pytest.mark.parametrize(("recorded", "used"), [(2, 2), (4096, 3)])
def test_the_recorded_threads_are_used_up_to_the_cores(
    results, trained, monkeypatch, recorded, used
):
    monkeypatch.setattr(replay, "cores", lambda: 3)
    monkeypatch.setattr(replay, "share_machine", lambda *arguments: (1, 1))
    monkeypatch.setattr("torch.set_num_threads", lambda threads: None)
    results.alone(threads=recorded, machine="mother")
    results.journal.unlink()
    assert results.verify()[0] == 0
    assert trained[0].threads == used


def test_a_missing_plugin_is_named_and_fails_all(results, trained):
    status, text = results.verify("--sample", "1", plugin=False)
    assert status == 0
    assert "replay, 4 rows: the module 'mean' is not installed" in text
    status, text = results.verify("--all", "--tasks", "classes", plugin=False)
    assert status == 2
    assert "2 of the rows could not be replayed" in text


@pytest.mark.parametrize(
    ("old", "new", "expected", "message"),
    [
        ("\nclass Mean", "# A comment.\nclass Mean", 0, "the replay had another module_hash"),
        ('name = "mean"', 'name, version = "mean", 2', 2, "is at version 2 here"),
        ("** self.power", "/ 0", 1, "the replay ended as failed"),
    ],
)
def test_a_changed_module(results, trained, old, new, expected, message):
    results.alone()
    plugin = results.home / "mean.py"
    plugin.write_text(plugin.read_text().replace(old, new))
    status, text = results.verify()
    assert status == expected
    assert message in text


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("module", "{home}/marks.py"),
        ("module", "marks"),
        ("module", "marks:Module"),
        ("module", "mean(power=__import__('marks'))"),
        ("suite", "{home}/tiny.toml"),
    ],
)
def test_nothing_that_a_row_names_is_loaded(results, trained, monkeypatch, column, cell):
    mark = results.home / "mark"
    (results.home / "marks.py").write_text(f"open({str(mark)!r}, 'w').close()")
    monkeypatch.syspath_prepend(results.home)
    monkeypatch.chdir(results.home)
    results.write([results.alone() | {column: cell.format(home=results.home)}])
    status, text = results.verify("--all", suite=column != "suite")
    assert status == 2
    assert "no row could be replayed" in text
    assert not mark.exists()
    assert not trained
