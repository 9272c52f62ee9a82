"""Measure temporal neurosymbolic learning: LTLf logic modules, suites and leaderboards."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nesybench.checks import check_module
    from nesybench.errors import InputError, Unsupported
    from nesybench.logic import Spec
    from nesybench.modules import FuzzyModule, LogicModule, ScanModule
    from nesybench.registry import create_module, hookimpl, load_plugin, register
    from nesybench.runs.notebook import run_suite
    from nesybench.training import load_classifier

__all__ = [
    "FuzzyModule",
    "InputError",
    "LogicModule",
    "ScanModule",
    "Spec",
    "Unsupported",
    "check_module",
    "create_module",
    "hookimpl",
    "load_classifier",
    "load_plugin",
    "register",
    "run_suite",
]

# Importing torch takes seconds, so each name is loaded at its first use.
_HOMES = {
    "checks": ["check_module"],
    "errors": ["InputError", "Unsupported"],
    "logic": ["Spec"],
    "modules": ["FuzzyModule", "LogicModule", "ScanModule"],
    "registry": ["create_module", "hookimpl", "load_plugin", "register"],
    "runs.notebook": ["run_suite"],
    "training": ["load_classifier"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"nesybench.{home}"), name)
    if name in ("automata", "engine", "intervals", "logic"):
        return import_module(f"nesybench.{name}")
    raise AttributeError(f"module 'nesybench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
