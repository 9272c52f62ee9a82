"""Keeps the plugins that one test loads away from the others."""

import sys

import pytest

from nesybench.registry import plugins


@pytest.fixture(autouse=True)
def isolated_plugins(monkeypatch):
    plugins.modules()  # the installed ones stay
    before = dict(plugins._manager.list_name_plugin())
    monkeypatch.setattr(plugins, "_files", dict(plugins._files))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, _ in plugins._manager.list_name_plugin():
        if name not in before:
            plugins._manager.unregister(name=name)
