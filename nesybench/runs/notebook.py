"""`nesybench run` as a function."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nesybench import registry
from nesybench.modules import LogicModule
from nesybench.results import COLUMNS
from nesybench.runs.suite import Options, carry_out
from nesybench.text import make_console

if TYPE_CHECKING:
    import pandas as pd


def run_suite(
    suite: str | Path,
    *,
    modules: str | Iterable[str | type[LogicModule]] | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Run a suite, given by name or file, and return one row per run.

    The rows have the columns of results.csv, then `curves` and `confusion`. They are stored in
    `out` (by default results/<suite>), and a second call reuses them. A run that fails is a row
    with status "failed"; bad input raises `InputError`.

    `modules` takes names, with or without options, and `LogicModule` classes. The other options
    are the flags of `nesybench run`: tasks, seeds (a count or a list), epochs, validation, out,
    data_dir, device, backend, precision, jobs, threads, shard, ray, time_limit and save_weights.
    """
    import pandas as pd

    for file in [plugins] if isinstance(plugins, str | Path) else plugins:
        registry.load_plugin(file)
    names = modules if isinstance(modules, str | None) else list(map(_name, modules))
    records, _ = carry_out(suite, Options(modules=names, **options), make_console(quiet))
    frame = pd.DataFrame([record.row for record in records], columns=COLUMNS)
    return frame.assign(
        curves=pd.Series([record.curves for record in records]),
        confusion=pd.Series([record.confusion for record in records]),
    )


def _name(module: str | type[LogicModule]) -> str:
    if isinstance(module, str):
        return module
    if registry.modules().get(module.name) is not module:
        registry.register(_Given(module))
    return module.name


class _Given:
    """A plugin of one class. It replaces the class's earlier self when a cell is run again."""

    def __init__(self, kind: type[LogicModule]) -> None:
        self._kind = kind
        self.__name__ = f"run_suite(modules=[{kind.name}])"

    @registry.hookimpl
    def nesybench_modules(self) -> list[type[LogicModule]]:
        return [self._kind]
