import sys

import pytest

from support.plugins import isolated_plugins  # noqa: F401

MODULE = """
from nesybench import LogicModule, hookimpl

class Mine(LogicModule):
    name = {name!r}

    def __init__(self, spec, scale=1, mode="plain"):
        super().__init__(spec)
        self.scale, self.mode = scale, mode

    def forward(self, traces, lengths):
        return traces[:, 0, 0] * self.scale

@hookimpl
def nesybench_modules():
    return [Mine]
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a plugin file: `code`, and then a module called `name` if there is one."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(file, name=None, code=""):
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code + (MODULE.format(name=name) if name is not None else ""), "utf-8")
        return path

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
