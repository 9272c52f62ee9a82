"""A lower layer never imports a higher one, and the core never imports a baseline."""

import ast
from pathlib import Path

import pytest

import nesybench

LAYERS = [
    "errors",
    "text tables adam",
    "logic",
    "engine",
    "automata intervals",
    "modules",
    "registry",
    "tasks",
    "audit training",
    "results",
    "runs leaderboard checks scaffold speed",
    "verify",
    "cli",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
ROOT = Path(nesybench.__file__).parent


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_has_a_layer():
    assert {path.stem for path in ROOT.glob("[a-z]*")} - {"py"} == HEIGHT.keys()


@pytest.mark.parametrize("package", HEIGHT)
def test_imports_go_down(package):
    allowed = {package} | {name for name in HEIGHT if HEIGHT[name] < HEIGHT[package]}
    for file in [*ROOT.glob(f"{package}.py"), *ROOT.glob(f"{package}/*.py")]:
        for top, *rest in (name.split(".") for name in imported(file)):
            assert top not in ("nesybench_baselines", "nesybench_suites"), file
            assert top != "nesybench" or rest[0] in allowed, f"{file} imports {rest[0]}"
