"""Shards, shares of the machine, retries and the estimate, without training."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, call

import pytest
import torch

from nesybench.runs import resources
from nesybench.runs.dispatch import ATTEMPTS, WorkerLost, dispatch
from nesybench.runs.estimate import Estimate
from nesybench.runs.plan import Method, Run, arrange, make_setup, read_shard
from nesybench.tasks import load_suite


@pytest.fixture(scope="module")
def run():
    task = load_suite("quick").tasks[0]
    return Run(task, Method("m", "m", "1", "hash"), 0, make_setup("cpu", None, "float32"))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("count", [1, 2, 5, 7, 40])
def test_shards_are_a_fair_partition(first, count):
    shards = [
        arrange("abc", range(10), read_shard(f"{index}/{count}"))
        for index in range(first, first + count)
    ]
    assert sorted(run for shard in shards for run in shard) == [
        (cell, seed) for cell in "abc" for seed in range(10)
    ]
    for cell in "abc":
        shares = [sum(name == cell for name, _ in shard) for shard in shards]
        assert max(shares) - min(shares) <= 1


@pytest.fixture
def machine(monkeypatch):
    """Sixteen hardware threads on eight cores, and three of its GPUs."""
    monkeypatch.setattr(resources, "cores", lambda physical=False: 8 if physical else 16)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.mark.usefixtures("machine")
@pytest.mark.parametrize(
    ("device", "jobs", "threads", "runs", "share"),
    [
        ("cpu", 1, None, 99, (1, 8)),
        ("cpu", 3, None, 99, (3, 2)),
        ("cpu", None, None, 99, (16, 1)),
        ("cpu", None, 4, 99, (4, 4)),
        ("cpu", None, None, 2, (2, 4)),
        ("cpu", 64, None, 99, (16, 1)),
        ("cpu", 8, 5, 99, (3, 5)),
        ("cuda", None, None, 99, (3, 2)),
        ("cuda", 6, None, 99, (6, 1)),
    ],
)
def test_the_machine_is_never_oversubscribed(device, jobs, threads, runs, share):
    notes = []
    assert resources.share_machine(device, jobs, threads, runs, notes.append) == share
    assert bool(notes) == (jobs not in (None, share[0]))


@pytest.mark.usefixtures("machine")
def test_workers_take_the_visible_gpus_in_turn():
    assert resources.gpu_of_each("cuda", 5) == ["4", "6", "7", "4", "6"]
    assert resources.gpu_of_each("cpu", 2) == [None, None]


def test_a_lost_worker_costs_no_run_unless_it_keeps_happening(run):
    attempts, finished = Counter(), {}

    def perform(run, on_epoch):
        attempts[run.seed] += 1
        if attempts[run.seed] <= run.seed:
            raise WorkerLost("the node went away")
        return run.record().with_columns(status="ok")

    worker = SimpleNamespace(prepare=lambda: None, perform=perform, close=lambda: None)
    listener = SimpleNamespace(
        wanted=lambda run: True,
        finished=lambda run, record: finished.update({run.seed: record}),
        tick=lambda: None,
    )
    dispatch([replace(run, seed=seed) for seed in (0, ATTEMPTS - 1, 99)], [worker] * 2, listener)
    assert attempts == {0: 1, ATTEMPTS - 1: ATTEMPTS, 99: ATTEMPTS}
    assert [finished[seed].status for seed in sorted(finished)] == ["ok", "ok", "failed"]
    assert "the node went away" in finished[99].row["reason"]


def test_ctrl_c_while_a_run_is_being_stored_does_not_lose_it(run):
    record = run.record()
    worker = Mock(**{"perform.return_value": record})
    listener = Mock(**{"finished.side_effect": [KeyboardInterrupt, None]})
    with pytest.raises(KeyboardInterrupt):
        dispatch([run], [worker], listener)
    assert listener.finished.call_args_list == [call(run, record)] * 2
    worker.close.assert_called_once()


def test_the_estimate_scales_with_the_work_and_leaves_out_compiling(run):
    longer = replace(run, task=run.task.changed(epochs=3 * run.task.epochs))
    estimate = Estimate([run, replace(run, seed=1), longer])
    assert estimate.seconds(1, []) is None
    assert estimate.seconds(1, [(run, 0.5, 5.0)]) == pytest.approx(5 + 10 + 30)
    estimate.remove(run)
    estimate.observe(run, replace(run.record().with_columns(compile_seconds=50.0), seconds=60.0))
    assert estimate.seconds(1, []) == pytest.approx(10 + 30)
    assert estimate.seconds(2, []) == pytest.approx(20)
