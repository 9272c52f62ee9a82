"""`nesybench speed`, and its timer on a clock that the test moves."""

import csv

import pytest
import torch

from nesybench import Spec
from nesybench.cli import main
from nesybench.speed import random_batch, time_calls
from support.plugins import isolated_plugins  # noqa: F401

PLUGIN = """
from nesybench import LogicModule, Unsupported, hookimpl

class Declines(LogicModule):
    name = "declines"

    def __init__(self, spec):
        raise Unsupported("too large")

class Crashes(LogicModule):
    name = "crashes"

    def forward(self, traces, lengths):
        return 1 / 0

@hookimpl
def nesybench_modules():
    return [Declines, Crashes]
"""


def rows_of(tmp_path, *words, status=0):
    out = tmp_path / "speed.csv"
    assert main(["speed", *words, "--out", str(out)]) == status
    return list(csv.DictReader(out.read_text().splitlines()))


def test_the_timer_leaves_out_the_first_call_and_a_stall():
    spent = []

    def quick():
        spent.append({0: 60, 9: 5}.get(len(spent), 0.001))

    calls = {"quick": quick, "slow": lambda: spent.append(0.5)}
    found = time_calls(calls, clock=lambda: sum(spent))
    assert found == pytest.approx({"quick": 0.001, "slow": 0.5})


def test_the_timer_outlasts_the_tick_of_a_coarse_clock():
    spent = []
    found = time_calls({"quick": lambda: spent.append(1)}, clock=lambda: len(spent) // 40 / 250)
    assert found["quick"] == pytest.approx(1e-4, rel=0.2)
    assert len(spent) < 5_000


def test_random_batches_respect_groups_and_lengths():
    batch = random_batch(Spec("F a", ["x0", "a", "x1"], [["x0", "x1"]]), 50, (2, 4))
    torch.testing.assert_close(batch.traces[..., [0, 2]].sum(2), torch.ones(50, 4))
    assert batch.lengths.unique().tolist() == [2, 3, 4]
    assert batch.labels.unique().tolist() == [0, 1]


def test_a_formula_is_timed_with_each_module(tmp_path, capsys):
    words = ["--formula", "G(a & b)", "--modules", "diffltlf-product,gru", "--length", "3..5"]
    fuzzy, gru = rows_of(tmp_path, *words, "--batch", "7")
    assert (fuzzy["backend"], fuzzy["gates_per_instant"]) == ("numba", "2")
    assert (gru["backend"], gru["gates_per_instant"], gru["length"]) == ("torch", "", "3..5")
    assert all(float(row[key]) > 0 for row in (fuzzy, gru) for key in ("value_ms", "step_ms"))
    assert "G(a & b): batch 7, length 3..5, on cpu" in capsys.readouterr().out


def test_tasks_that_differ_in_their_images_only_are_timed_once(tmp_path):
    words = ["formula-complexity", "--tasks", "*-set1-c2", "--modules", "diffltlf-godel"]
    (row,) = rows_of(tmp_path, *words, "--backend", "torch")
    assert (row["task"], row["backend"]) == ("mnist-set1-c2", "torch")


def test_a_module_that_declines_or_fails_stops_no_other(tmp_path, capsys):
    plugin = tmp_path / "faulty.py"
    plugin.write_text(PLUGIN)
    words = ["--plugin", str(plugin), "--modules", "declines,crashes,diffltlf-product"]
    rows = rows_of(tmp_path, *words, status=1)
    assert [row["status"] for row in rows] == ["unsupported", "failed", "ok"]
    assert "crashes failed: ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--modules", "nesy"], "did you mean 'nesya'"),
        (["--formula", "F(a"], "syntax error"),
        (["--formula", "F a", "--tasks", "x"], "can't go with --formula"),
        (["--tasks", "mnist-set2-c9"], "unknown task"),
        (["--batch", "1000000000"], "past the limit"),
        (["--out", __file__], "must name a new file"),
    ],
)
def test_bad_input_is_named(words, message, capsys):
    assert main(["speed", *words]) == 2
    assert message in capsys.readouterr().err
