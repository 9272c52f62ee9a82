"""A tiny suite and a plugin of well and badly behaved modules, for the tests of `nesybench run`."""

import csv
import importlib.util
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from nesybench.cli import main
from nesybench.results import TIMES
from nesybench.runs import suite
from nesybench.runs.execute import execute
from nesybench.runs.resources import cores

SUITE = """
name = "tiny"
seeds = 1

[defaults]
streams = ["x"]
classes = 2
length = [2, 4]
sequences = 100
epochs = 2

[[task]]
name = "always"
formula = "G x0"

[[task]]
name = "next"
formula = "X x1"
"""

PLUGIN = '''
"""Modules for tests."""

import os
import signal
import sys
import time
from pathlib import Path

from nesybench import LogicModule, Unsupported, hookimpl

HERE = Path(__file__).parent


class Mean(LogicModule):
    name = "mean"

    def __init__(self, spec, power=1, gate=None):
        """With a `gate`, says that it got here and waits until that file exists."""
        super().__init__(spec)
        self.power = power
        if gate:
            (HERE / f"{gate}-{os.getpid()}.waiting").touch()
            while not (HERE / gate).exists():
                time.sleep(0.02)

    def forward(self, traces, lengths):
        return (traces[..., 0].sum(1) / lengths) ** self.power


class Bad(LogicModule):
    name = "bad"

    def __init__(self, spec, how):
        super().__init__(spec)
        self.how = how
        if how == "refuse":
            raise Unsupported("not this formula")

    def forward(self, traces, lengths):
        print("a module may print")
        match self.how:
            case "error":
                raise RuntimeError("=boom, [red]on\\ntwo lines")
            case "exit":
                sys.exit(3)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(3600)
        return traces[:, 0, 0] * float("nan")


@hookimpl
def nesybench_modules():
    return [Mean, Bad]
'''

PATIENCE = 300  # seconds; only a hang takes this long


@pytest.fixture
def project(tmp_path, monkeypatch, pytestconfig):
    """The current folder, with tiny.toml and plugin.py."""
    (tmp_path / "tiny.toml").write_text(SUITE)
    (tmp_path / "plugin.py").write_text(PLUGIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("COLUMNS", "120")
    # Where bytecode is never written, every new process would compile all of torch again.
    if (
        sys.dont_write_bytecode
        and not Path(importlib.util.cache_from_source(torch.__file__)).exists()
    ):
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(pytestconfig.cache.mkdir("bytecode")))
    return tmp_path


@pytest.fixture
def trained(project, monkeypatch):
    yield from train_inline(monkeypatch, suite)


def train_inline(monkeypatch, user):
    """Makes `user` train in this process, which saves starting a worker. Lists the runs."""
    runs = []

    class Inline:
        def __init__(self, *settings):
            pass

        def perform(self, run, on_epoch):
            runs.append(run)
            return execute(run, lambda record: None, on_epoch)

        prepare = close = __init__

    monkeypatch.setattr(user, "ProcessWorker", Inline)
    threads = torch.get_num_threads()
    yield runs
    torch.set_num_threads(threads)


def arguments(flags):
    return ["run", "tiny.toml", "--plugin", "plugin.py", "--out", "out", *flags.split()]


def run(flags):
    """`nesybench run` on the tiny suite, in this process. Returns the exit status."""
    return main(arguments(flags))


@pytest.fixture
def start(project):
    """The same command in a process group of its own, as a shell would start it."""
    started = []

    def command(flags, prefix=()):
        words = [*prefix, sys.executable, "-m", "nesybench", *arguments(flags)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(words, process_group=0, **pipes))
        return started[-1]

    # Tests that run in the background ignore Ctrl-C, and their commands would inherit that.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield command
    signal.signal(signal.SIGINT, earlier)
    for process in started:
        process.kill()
        process.communicate(timeout=PATIENCE)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def waiting_at(gate, count=1):
    """The ids of the processes that have reached the gate, once there are `count` of them."""
    wait_for(lambda: len(list(Path().glob(f"{gate}-*.waiting"))) >= count)
    return [int(file.stem.partition("-")[2]) for file in Path().glob(f"{gate}-*.waiting")]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def rows(folder="out"):
    with Path(folder, "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def timeless(folder="out"):
    return [{k: v for k, v in row.items() if k not in (*TIMES, "jobs")} for row in rows(folder)]


def journal(folder="out"):
    return Path(folder, "runs.jsonl").read_bytes()


needs_two_cores = pytest.mark.skipif(cores() < 2, reason="needs two cores")
