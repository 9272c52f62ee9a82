import runpy
import subprocess
import sys
import tomllib

import pytest

from nesybench import registry
from nesybench.cli import main
from nesybench.registry import plugins
from nesybench.scaffold import TEMPLATES, write_plugin
from support.plugins import isolated_plugins  # noqa: F401


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("nesybench_my_logic", None)


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_new_plugin_passes_its_own_tests(template, monkeypatch):
    assert main(["new", "my-logic", "--template", template]) == 0
    monkeypatch.syspath_prepend("my-logic")
    names = runpy.run_path("my-logic/test_my_logic.py")
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test()


def test_once_installed_it_is_found_by_its_entry_point(tmp_path, monkeypatch):
    folder = write_plugin("my-logic", tmp_path / "source").parent
    # With no index, this also fails if the plugin asks for a package that it can't have.
    install = ["install", "-q", "--no-index", "--no-build-isolation", "--target", "site", folder]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugins._load_installed.cache_clear()
    assert registry.modules()["my-logic"].__module__ == "nesybench_my_logic"


@pytest.mark.parametrize("name", ["Spec", "none", "class", "A_b-3", "torch"])
def test_awkward_names_give_a_plugin_that_loads(name, tmp_path):
    file = write_plugin(name, tmp_path / "a folder")
    registry.load_plugin(file)
    assert name in registry.modules()
    project = tomllib.loads(file.with_name("pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"nesybench": {name: file.stem}}


@pytest.mark.parametrize(
    "name", ["", "3d", "a b", "../up", "a--b", "x" * 65, "gödel", "gru", "supervised", "suites"]
)
def test_a_bad_or_taken_name_is_refused_and_nothing_is_written(name, tmp_path, capsys):
    assert main(["new", name]) == 2
    assert repr(name) in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_existing_work_is_never_overwritten(tmp_path, capsys):
    file = write_plugin("my-logic", tmp_path / "my-logic")
    file.write_text("my edits")
    assert main(["new", "my-logic"]) == 2
    assert main(["new", "other", "--out", str(file)]) == 2
    assert capsys.readouterr().err.count("already exists") == 2
    assert file.read_text() == "my edits"
