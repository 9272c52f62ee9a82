"""Loading plugins, and gathering what they offer."""

import hashlib
import logging
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

import pluggy

from nesybench.errors import InputError
from nesybench.registry import hooks

if TYPE_CHECKING:
    from nesybench.modules import LogicModule

_log = logging.getLogger("nesybench")
_manager = pluggy.PluginManager(hooks.PROJECT)
_manager.add_hookspecs(hooks)
_files: dict[Path, str] = {}


@cache
def _load_installed() -> None:
    # One at a time, since pluggy's own loader stops at the first broken entry point.
    for entry in entry_points(group=hooks.PROJECT):
        try:
            plugin = entry.load()
            if _source(plugin) not in map(str, _files):
                register(plugin)
        except (Exception, SystemExit) as error:
            _log.warning("skipped plugin %s (%s): %r", entry.name, entry.value, error)


def register(plugin: object) -> None:
    """Add a Python module or object with hook functions, in place of its earlier self."""
    name = _source(plugin)
    if _manager.has_plugin(name):
        _manager.unregister(name=name)
    _manager.register(plugin, name)


def _source(plugin: object) -> str:
    if file := getattr(plugin, "__file__", None):
        return str(Path(file).resolve())
    return str(getattr(plugin, "__name__", None) or repr(plugin))


class _FreshLoader(SourceFileLoader):
    """Never uses cached bytecode, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def load_plugin(path: str | Path) -> None:
    """Run a Python file and register its hooks. Files beside it can be imported from it."""
    file = Path(path).resolve()
    if not file.is_file():
        raise InputError(f"plugin file not found: {path}")
    # The name depends on the path alone, so that worker processes agree on it.
    name = f"nesybench_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    loader = _FreshLoader(name, str(file))
    found = spec_from_loader(name, loader)
    assert found is not None
    plugin = sys.modules[name] = module_from_spec(found)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        loader.exec_module(plugin)
        register(plugin)
    except (Exception, SystemExit) as error:
        raise InputError(f"plugin {path} failed to import: {error!r}") from error
    if not _manager.get_hookcallers(plugin):
        raise InputError(f"plugin {path} has no function marked with @hookimpl")
    _files[file] = name


def plugin_files() -> list[Path]:
    """The files given to `load_plugin`, for worker processes to load too."""
    return list(_files)


def _gather[T](
    hook: str, kind: str, entries: Callable[[Any], Iterable[tuple[str, T]]]
) -> dict[str, T]:
    _load_installed()
    found: dict[str, T] = {}
    sources: dict[str, str] = {}
    for implementation in getattr(_manager.hook, hook).get_hookimpls():
        source = implementation.plugin_name
        try:
            offered = list(entries(implementation.function()))
        except Exception as error:
            _log.warning("skipped %s of plugin %s: %r", hook, source, error)
            continue
        for name, value in offered:
            if name in found:
                raise InputError(f"{kind} {name!r} comes from both {sources[name]} and {source}")
            found[name], sources[name] = value, source
    return dict(sorted(found.items()))


def modules() -> dict[str, type[LogicModule]]:
    from nesybench.modules import LogicModule

    def named(offered: type[LogicModule]) -> tuple[str, type[LogicModule]]:
        if not (isinstance(offered, type) and issubclass(offered, LogicModule)):
            raise TypeError(f"{offered!r} is not a subclass of LogicModule")
        if not isinstance(getattr(offered, "name", None), str):
            raise TypeError(f"{offered.__name__} has no name")
        return offered.name, offered

    return _gather("nesybench_modules", "module", lambda offered: map(named, offered))


def suites() -> dict[str, Path]:
    return _gather(
        "nesybench_suites", "suite", lambda paths: ((Path(path).stem, Path(path)) for path in paths)
    )


def image_sets() -> dict[str, hooks.ImageLoader]:
    return _gather("nesybench_image_sets", "image set", lambda offered: offered.items())


def perceptions() -> dict[str, hooks.Perception]:
    return _gather("nesybench_perceptions", "perception", lambda offered: offered.items())
