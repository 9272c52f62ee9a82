"""The examples and tables of docs/engine.md and docs/formulas.md."""

import re
import shlex

import pytest

from nesybench import InputError
from nesybench.cli import main
from nesybench.logic import TEMPLATES, parse
from support.manuals import blocks, page


@pytest.mark.parametrize("name", ["engine.md", "formulas.md"])
def test_the_examples_hold(name):
    for example in blocks(name, "python"):
        assert "\nassert " in example
        exec(example, {"__name__": "example"})


def test_the_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script,) = blocks("engine.md", "sh")
    for line in script.splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert (tmp_path / "speed.csv").exists()


def test_the_templates_are_defined_as_stated():
    rows = re.findall(r"^\| `(\w+)(\(a(?:, b)?\))` \| `(.*)` \|$", page("formulas.md"), re.M)
    assert [name for name, _, _ in rows] == list(TEMPLATES)
    for name, arguments, definition in rows:
        assert parse(name + arguments) == parse(definition.replace(r"\|", "|"))


def test_the_syntax_error_reads_as_shown():
    with pytest.raises(InputError) as caught:
        parse("G(req && ack)")
    assert blocks("formulas.md", "text") == [f"{caught.value}\n"]
