"""Importing ltlf2dfa's formula classes without its runner, which loads all of sympy.

That takes far longer than compiling any of the paper's formulas, and the runner is never used here.
"""

import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

_RUNNER = "ltlf2dfa.ltlf2dfa"


@cache
def import_formulas() -> None:
    """Imports `ltlf2dfa.ltlf`. A user's own call of a formula's `to_dfa` still finds the runner."""

    def to_dfa(*arguments: Any, **options: Any) -> Any:
        return import_module(_RUNNER).to_dfa(*arguments, **options)

    deferred = ModuleType(_RUNNER)
    vars(deferred)["to_dfa"] = to_dfa
    if sys.modules.setdefault(_RUNNER, deferred) is deferred:
        try:
            import_module("ltlf2dfa.ltlf")
        finally:
            del sys.modules[_RUNNER]
