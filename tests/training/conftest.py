from types import ModuleType

import pytest

from nesybench import hookimpl, registry
from nesybench.tasks import generate
from nesybench.training import Setup, train
from support.plugins import isolated_plugins  # noqa: F401
from support.suites import write_task


@pytest.fixture
def run(tmp_path, device):
    """Trains a small task on each device. The other keywords are keys of the task."""

    def run(module="diffltlf-product", seed=0, setup=(), **keys):
        task = write_task(tmp_path, **{"epochs": 2, "sequences": 250} | keys)
        options = Setup(device, keep_weights=True, **dict(setup))
        return train(task, generate(task, seed), module, seed, options)

    return run


@pytest.fixture
def offer():
    """Registers modules and perception networks for one test."""

    def offer(*modules, **perceptions):
        plugin = ModuleType("offered")
        plugin.nesybench_modules = hookimpl(lambda: modules)
        plugin.nesybench_perceptions = hookimpl(lambda: perceptions)
        registry.register(plugin)

    return offer
