"""Follows the tutorial and the plugin and audit manuals as a reader would, outside the checkout."""

import csv
import os
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from nesybench.checks import CHECKS
from nesybench.cli import main
from nesybench.registry import plugins
from support.manuals import blocks, page
from support.plugins import isolated_plugins  # noqa: F401


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(script):
    for line in script.replace("\\\n", "").splitlines():
        match shlex.split(line):
            case ["cd", folder]:
                os.chdir(folder)
            case ["nesybench", *words]:
                assert main(words) == 0, line
            case _:
                pytest.fail(f"no way to run: {line}")


def results(folder):
    with Path(folder, "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_tutorial_leads_to_a_table(capsys):
    for script in blocks("tutorial.md", "sh"):
        follow(script)
    rows = results("results")
    assert [row["status"] for row in rows] == ["ok"] * 10
    assert len(results("tuning")) == 2
    table = Path("site/leaderboard.tex").read_text("utf-8")
    assert r"\toprule" in table
    assert all(row["module"] in table for row in rows)

    (notebook,) = (code for code in blocks("tutorial.md", "python") if "run_suite" in code)
    exec(notebook, names := {})
    assert sorted(names["frame"]["train_seconds"]) == pytest.approx(
        sorted(float(row["train_seconds"]) for row in rows)
    ), "the stored runs were not reused"

    file, (sound, faulty) = Path("nesybench_hamacher.py"), blocks("tutorial.md", "python")[:2]
    old, new = (code.splitlines()[-1].strip() for code in (sound, faulty))
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    capsys.readouterr()
    assert main(["check", "hamacher", "--plugin", str(file)]) == 1
    assert blocks("tutorial.md", "text")[0] in capsys.readouterr().out


def test_the_reference_examples_run(tmp_path, monkeypatch):
    for code in blocks("plugins.md", "python", "toml"):
        Path(code.split()[1]).write_text(code)  # each starts with "# its-name"
    follow(*blocks("plugins.md", "sh"))
    rows = {row["module"]: row for row in results("results/signals")}
    assert float(rows["einstein"]["image_accuracy"]) > 0.9
    assert rows["noisy-or"]["status"] == "unsupported"

    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path("test_mine.py")["test_the_contract"]()
    del sys.modules["mine"]


def test_the_reference_names_every_check_and_hook():
    text = page("plugins.md")
    for name in (*(check.name for check in CHECKS), *plugins._HOOKS):
        assert f"| `{name}` |" in text


def test_the_audit_prints_what_its_manual_shows(capsys):
    follow(*blocks("audit.md", "sh"))
    (shown,) = blocks("audit.md", "text")
    assert capsys.readouterr().out.split() == shown.split()
    exec(*blocks("audit.md", "python"), {})
    assert capsys.readouterr().out.startswith("0.98")
