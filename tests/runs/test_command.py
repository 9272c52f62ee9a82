"""`nesybench run` and `nesybench list`, with the training done in the test's own process."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from nesybench import InputError, registry, run_suite
from nesybench.cli import _COMMANDS, main
from nesybench.results import COLUMNS, read_results
from nesybench.tasks import generate, load_suite
from support.manuals import blocks
from support.plugins import isolated_plugins  # noqa: F401
from support.running import PLUGIN, SUITE, journal, rows, run, timeless

pytestmark = pytest.mark.usefixtures("trained")


def records():
    return [json.loads(line) for line in journal().splitlines()]


def test_a_run_has_every_column_with_curves_and_confusion_beside_it(capsys):
    assert run("--modules mean,supervised --tasks always") == 0
    mean, supervised = rows()
    assert tuple(mean) == COLUMNS
    assert [name for name, cell in mean.items() if not cell] == [
        *("gates_per_instant", "reason", "settings")
    ]
    assert float(supervised["image_accuracy"]) > 0.7
    assert supervised["data_hash"] == mean["data_hash"]
    stored = records()[0]
    accuracy = float(mean["image_accuracy"])
    assert len(stored["curves"]["loss"]) == 2
    assert stored["curves"]["image_accuracy"][-1] == pytest.approx(accuracy, abs=1e-4)
    confusion = torch.tensor(stored["confusion"]["x"])
    assert confusion.trace() / confusion.sum() == pytest.approx(accuracy, abs=1e-5)
    printed = capsys.readouterr()
    assert f"{100 * accuracy:.1f}" in printed.out
    assert "1 left, about" in printed.err


def test_runs_go_seed_by_seed(trained):
    run("--modules mean,supervised --seeds 7..9")
    assert [run.seed for run in trained] == [7] * 4 + [8] * 4 + [9] * 4


def test_by_default_every_module_that_applies_runs(monkeypatch, trained):
    registry.load_plugin("plugin.py")
    offered = registry.modules()
    monkeypatch.setattr(
        registry, "modules", lambda: {n: offered[n] for n in ("bad", "mean", "iltn")}
    )
    assert main(["run", "tiny.toml", "--tasks", "next"]) == 0
    assert [row["module"] for row in rows("results/tiny")] == ["mean", "supervised"]


def test_a_second_command_trains_only_what_is_missing(trained):
    run("--modules mean")
    first, table = journal(), rows()
    assert run("--modules mean") == 0
    assert (len(trained), journal(), rows()) == (2, first, table)
    run("--modules mean --seeds 2")
    assert [run.seed for run in trained[2:]] == [1, 1]
    assert [row for row in rows() if row["seed"] == "0"] == table


def test_options_are_part_of_the_name_in_one_spelling(trained):
    run("--tasks always --modules mean(power=2),mean(power=4),mean(power=0x2)")
    two, four = rows()
    assert (two["module"], four["module"]) == ("mean(power=2)", "mean(power=4)")
    assert records()[0]["curves"]["loss"] != records()[1]["curves"]["loss"]


@pytest.mark.parametrize(
    ("flag", "settings"), [("--epochs 1", "epochs=1"), ("--validation", "validation")]
)
def test_other_settings_make_another_row(flag, settings, capsys):
    run("--tasks always --modules mean")
    run(f"--tasks always --modules mean {flag}")
    standard, changed = rows()
    assert (standard["settings"], changed["settings"]) == ("", settings)
    assert f"always ({settings})" in capsys.readouterr().out
    assert standard["task_hash"] != changed["task_hash"]
    assert (standard["data_hash"] != changed["data_hash"]) == (flag == "--validation")


def test_validation_uses_no_test_sequence_and_no_test_image(trained):
    run("--tasks always --modules mean --validation")
    tuning, whole = generate(trained[0].task, 0), generate(load_suite("tiny.toml").tasks[0], 0)
    assert rows()[0]["data_hash"] == tuning.hash
    assert (len(tuning.train), len(tuning.test)) == (64, 16)
    assert [*tuning.train.classes.flat, *tuning.test.classes.flat] == [*whole.train.classes.flat]
    (pool,) = tuning.pools.values()
    learnt = tuning.train.images[tuning.train.real].ravel()
    scored = [*tuning.test.images[tuning.test.real].flat, *pool.unseen]
    assert not pool.source.test[[*learnt, *scored]].any()
    assert set(learnt).isdisjoint(scored)


def test_a_terminal_gets_bars_in_place_of_lines(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert run("--modules mean") == 0
    shown = capsys.readouterr().err
    assert "━" in shown
    assert "2/2" in shown
    assert "seed 0: image" not in shown


def test_an_edited_plugin_is_trained_again_and_its_old_runs_are_kept(trained, capsys):
    run("--modules mean")
    before, table = journal(), rows()
    Path("plugin.py").write_text(PLUGIN.replace("[..., 0]", "[..., 1]"))
    run("--modules mean --tasks always")
    assert len(trained) == 3
    assert journal().startswith(before)
    assert rows()[0]["module_hash"] != table[0]["module_hash"]
    assert rows()[0]["image_accuracy"] != table[0]["image_accuracy"]
    notes = capsys.readouterr().err
    assert "Repeating 1 whose task or module source has changed" in notes
    assert "still has 1 row from an earlier source of mean" in notes

    Path("plugin.py").write_text(PLUGIN)
    run("--modules mean")
    assert (len(trained), rows()) == (3, table)


def test_only_the_edited_task_is_trained_again(trained):
    run("--modules mean")
    Path("tiny.toml").write_text(SUITE.replace("X x1", "X x0") + "# a comment")
    run("--modules mean")
    assert [run.task.name for run in trained[2:]] == ["next"]
    assert len(rows()) == 2


def test_other_images_from_a_hook_are_never_taken_for_the_same(trained):
    Path("tiny.toml").write_text(SUITE.replace("epochs = 2", 'epochs = 1\nimages = "noise"'))
    Path("plugin.py").write_text(
        PLUGIN + "import numpy as np\nfrom nesybench.tasks import ImageSet\n"
        "def noise(folder):\n"
        "    pixels = np.random.default_rng(int(folder.name)).random((40, 4, 4))\n"
        "    return ImageSet(pixels, np.arange(40) % 2)\n"
        "@hookimpl\ndef nesybench_image_sets(): return {'noise': noise}\n"
    )
    for folder in "121":
        Path(folder).mkdir(exist_ok=True)
        assert run(f"--modules mean --tasks next --data-dir {folder}") == 0
    assert [run.data_dir.name for run in trained] == ["1", "2"]


def test_a_failed_run_is_tried_again_and_an_unsupported_one_is_no_failure(trained):
    assert run("--tasks next --modules bad(how=refuse)") == 0
    assert (rows()[0]["status"], rows()[0]["reason"]) == ("unsupported", "not this formula")
    for _ in range(2):
        assert run("--tasks next --modules bad(how=refuse),bad(how=error)") == 1
    assert [run.method.label for run in trained[1:]] == ["bad(how='error')"] * 2
    assert len(rows()) == 2


def test_git_sees_only_the_table_and_the_journal(project):
    run("--tasks next --modules mean,bad(how=error)")
    assert "RuntimeError" in Path("out/.nesybench/failures.log").read_text()
    assert Path("out/.nesybench/.gitignore").read_text() == "*\n"
    public = sorted(file for file in Path("out").iterdir() if file.name != ".nesybench")
    assert [file.name for file in public] == ["results.csv", "runs.jsonl"]
    assert not any(str(project) in file.read_text() for file in public)


def test_weights_are_stored_on_request(trained):
    run("--tasks next --modules mean")
    for _ in range(2):
        run("--tasks next --modules mean --save-weights")
    assert len(trained) == 2
    weights = torch.load(Path("out", records()[-1]["weights_file"]))["weights"]
    assert (128, 64) in [tuple(tensor.shape) for tensor in weights.values()]


def test_shards_merge_into_the_rows_of_one_command(trained):
    flags = "--modules mean,supervised --seeds 2"
    run(flags)
    for shard in "123":
        run(f"{flags} --shard {shard}/3 --out shards/{shard}")
        run(f"{flags} --shard {int(shard) - 1}/3 --out shared")
    assert len(trained) == 3 * 8
    assert timeless("shared") == timeless()
    assert sorted(len(rows(f"shards/{shard}")) for shard in "123") == [2, 3, 3]
    assert len(read_results("shards").drop_duplicates(["task", "module", "seed"])) == 8

    Path("merged").mkdir()
    Path("merged/runs.jsonl").write_bytes(b"".join(journal(f"shards/{s}") for s in "123"))
    run(f"{flags} --out merged")
    assert len(trained) == 3 * 8
    assert timeless("merged") == timeless()


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_slurm_script_of_the_docs_covers_each_run_once(trained):
    (script,) = blocks("running.md", "bash")
    first, last = map(int, re.search(r"--array=(\d+)-(\d+)", script).groups())
    # The shell hands the words back, which saves starting two processes for each shard.
    echo = 'nesybench() { printf "%s\\n" "$@"; }\n'
    flags = ["tiny.toml", "--plugin", "plugin.py", "--modules", "mean", "--seeds", "11"]
    for index in range(first, last + 1):
        environment = os.environ | {"SLURM_ARRAY_TASK_ID": str(index)}
        shell = ["bash", "-c", echo + script, "array.sh", *flags]
        assert main(subprocess.check_output(shell, env=environment, text=True).splitlines()) == 0
    merged = read_results("shards")
    assert len(trained) == len(merged) == len(merged.drop_duplicates(["task", "seed"])) == 22


def test_a_shard_with_no_runs_succeeds(trained):
    assert run("--modules mean --shard 5/5") == 0
    assert (trained, rows()) == ([], [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--modules maen", "did you mean 'mean'"),
        ("--modules mean(powr=2)", "bad options for module 'mean'"),
        ("--modules mean(2)", "can't read the options"),
        ("--modules supervised(a=1)", "takes no options"),
        ("--modules ,", "is empty"),
        ("--tasks allways", "did you mean 'always'"),
        ("--seeds 0", "1 to 1,000,000 seeds"),
        ("--seeds 999999999999", "1 to 1,000,000 seeds"),
        ("--seeds 600000", "past the limit"),
        ("--seeds 1-3", "a count or a range"),
        ("--shard 4/3", "a shard is I/N"),
        ("--shard 0/0", "a shard is I/N"),
        ("--jobs 0", "jobs must be"),
        ("--jobs many", "jobs must be"),
        ("--threads 99999", "more than this machine's"),
        ("--time-limit nan", "the time limit"),
        ("--backend numbaa", "did you mean 'numba'"),
        ("--plugin absent.py", "not found"),
        ("--out tiny.toml", "can't store results"),
        ("--device cuda", "no CUDA device"),
    ],
)
def test_bad_input_is_refused_before_any_training(flags, message, trained, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert run(f"--modules mean {flags}") == 2
    assert message in capsys.readouterr().err
    assert not trained
    assert not Path("out").exists()


def test_a_task_that_can_teach_nothing_stops_the_others_too(trained, capsys):
    Path("tiny.toml").write_text(SUITE.replace("X x1", "x0 | x1"))
    assert run("--modules mean") == 2
    assert "every training label is 1" in capsys.readouterr().err
    assert not trained


def test_the_function_returns_the_rows_that_it_stores(trained, capsys):
    options = {"modules": "mean", "plugins": ["plugin.py"], "seeds": [5, 3], "quiet": True}
    frame = run_suite("tiny.toml", tasks=["next"], **options)
    assert list(frame) == [*COLUMNS, "curves", "confusion"]
    assert list(frame.seed) == [5, 3]
    stored = read_results("results/tiny").set_index("seed").image_accuracy
    assert list(frame.image_accuracy) == pytest.approx([stored[5], stored[3]], abs=1e-5)
    assert run_suite("tiny.toml", tasks="next", **options).equals(frame)
    assert len(trained) == 2
    assert capsys.readouterr() == ("", "")
    with pytest.raises(InputError, match="did you mean 'quick'"):
        run_suite("quik")


def test_list_shows_modules_suites_and_tasks(capsys):
    assert main(["list", "--plugin", "plugin.py"]) == 0
    listed = capsys.readouterr().out
    for name in ("diffltlf-product", "supervised", "power=1", "quick", "digits-set2-c8"):
        assert name in listed
    assert main(["list", "tiny.toml"]) == 0
    assert "100 sequences of length 2..4" in capsys.readouterr().out
    assert main(["list", "quik"]) == 2


def test_help_imports_nothing_heavy():
    script = f"""
import contextlib, sys
from nesybench.cli import main
for words in [[], *([name] for name in {list(_COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
print("loaded:", *{{"torch", "numpy", "numba", "pandas", "matplotlib", "ray"}} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.count("usage: nesybench") == len(_COMMANDS) + 1
    assert output.endswith("loaded:\n")


def test_an_edit_names_every_row_that_it_outdates(trained, capsys):
    run("--tasks next --modules mean,mean(power=2) --seeds 3")
    Path("plugin.py").write_text(Path("plugin.py").read_text() + "# edited\n")
    run("--tasks next --modules mean --seeds 1")
    notes = capsys.readouterr().err
    assert "takes 2 rows of other seeds away" in notes
    assert "3 rows from an earlier source of mean(power=2)" in notes
    assert len(rows()) == 4


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--seed 3", "--seeds 3..3"),
        ("--modules mean gru", "commas"),
        ("--module mean", "did you mean --modules"),
    ],
)
def test_a_mistyped_flag_trains_nothing(flags, advice, trained, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(flags)
    assert advice in capsys.readouterr().err
    assert not trained


def test_a_task_given_as_a_suite_is_pointed_to_its_suite(capsys):
    assert main(["run", "digits-set2-c2"]) == 2
    assert "quick --tasks digits-set2-c2" in capsys.readouterr().err
