"""One small set of real runs, and the means to tamper with a copy of it."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from nesybench.cli import main
from nesybench.tasks import mnist
from nesybench.verify import replay
from support.running import train_inline

SUITE = """
name = "tiny"
version = 1

[defaults]
streams = ["x", "y"]
sequences = 250
epochs = 3

[[task]]
name = "classes"
classes = 4
formula = "G(x0 -> F y1)"

[[task]]
name = "facts"
streams = [{name = "x", images = "scenes", classes = 6, output = "sigmoid"}]
formula = "G(x0 -> F x1)"
"""

PLUGIN = """
from nesybench import LogicModule, hookimpl


class Mean(LogicModule):
    name = "mean"

    def __init__(self, spec, power=1):
        super().__init__(spec)
        self.power = power

    def forward(self, traces, lengths):
        return traces[:, 0, :2].mean(-1) ** self.power


@hookimpl
def nesybench_modules():
    return [Mean]
"""

# The commands share a process, since starting one costs more than these runs.
RUNS = """
from nesybench.cli import main

shared = "run tiny.toml --plugin mean.py --out out --threads 1 "
assert main((shared + "--modules mean(power=2),supervised --seeds 2").split()) == 0
changed = "--modules diffltlf-product --backend torch --tasks classes --epochs 2 --validation"
assert main((shared + changed + " --seeds 1").split()) == 0
"""


@dataclass
class Results:
    home: Path
    capsys: pytest.CaptureFixture

    @property
    def table(self):
        return self.home / "out/results.csv"

    @property
    def journal(self):
        return self.home / "out/runs.jsonl"

    def rows(self):
        with self.table.open(newline="") as file:
            return list(csv.DictReader(file))

    def write(self, rows):
        with self.table.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def alone(self, module="mean(power=2)", task="classes", **cells):
        """Leaves one row, of seed 0, with these cells changed. Returns it as it was."""
        row = next(row for row in self.rows() if (row["module"], row["task"]) == (module, task))
        self.write([row | cells])
        records = [json.loads(line) for line in self.journal.read_text().splitlines()]
        wanted = (module, task, 0)
        (record,) = (r for r in records if tuple(map(r["row"].get, _NAMES)) == wanted)
        self.store(record)
        return row

    def record(self):
        return json.loads(self.journal.read_text())

    def store(self, record):
        self.journal.write_text(json.dumps(record) + "\n")

    def verify(self, *flags, suite=True, plugin=True):
        """The exit status, and all that was printed with its spacing collapsed."""
        words = ["verify", self.home / "out", *flags]
        words += ["--suite", self.home / "tiny.toml"] * suite
        words += ["--plugin", self.home / "mean.py"] * plugin
        status = main(list(map(str, words)))
        return status, " ".join(" ".join(self.capsys.readouterr()).split())


_NAMES = ("module", "task", "seed")


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("verify")
    (home / "tiny.toml").write_text(SUITE)
    (home / "mean.py").write_text(PLUGIN)
    subprocess.run([sys.executable, "-c", RUNS], cwd=home, check=True)
    return home


@pytest.fixture
def results(original, tmp_path, capsys):
    return Results(shutil.copytree(original, tmp_path / "copy"), capsys)


@pytest.fixture(autouse=True)
def downloads(monkeypatch, tmp_path):
    """No MNIST on this machine, and a list of the attempts to download it."""
    attempts = []

    def refuse(dataset):
        attempts.append(dataset.title)
        raise mnist.MissingImages(f"{dataset.title} could not be downloaded.")

    monkeypatch.setattr(mnist.IdxSet, "_download", refuse)
    monkeypatch.setattr(mnist, "SYSTEM_FOLDER", tmp_path / "system")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NESYBENCH_DATA_DIR", raising=False)
    return attempts


@pytest.fixture
def trained(monkeypatch):
    yield from train_inline(monkeypatch, replay)
