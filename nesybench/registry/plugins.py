"""Loading plugins, and gathering what they offer."""

import hashlib
import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

import pluggy

from nesybench.errors import InputError, unknown
from nesybench.registry import hooks

if TYPE_CHECKING:
    from nesybench.modules import LogicModule

SUPERVISED = "supervised"
"""The trainer's mode that learns from image labels. It is asked for like a module."""

_log = logging.getLogger("nesybench")
_manager = pluggy.PluginManager(hooks.PROJECT)
_manager.add_hookspecs(hooks)
_HOOKS = tuple(vars(_manager.hook))
_files: dict[Path, None] = {}  # an ordered set
# By hook and name, the latest thing offered and the Python module that offered it.
_offers: dict[tuple[str, str], tuple[object, str]] = {}
_USABLE_NAME = re.compile(r"""[^\s,()'"]+""")  # anything else means something in --modules


@cache
def _load_installed() -> None:
    # One at a time, since pluggy's own loader stops at the first broken entry point.
    for entry in entry_points(group=hooks.PROJECT):
        try:
            plugin = entry.load()
            if _source(plugin) not in map(str, _files):
                register(plugin)
        except (Exception, SystemExit) as error:
            _skip(f"{entry.name} ({entry.value})", error)


def _skip(plugin: str, error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    # The first top-level code is the plugin's own, wherever the error then arose.
    place = next(
        (f" at line {frame.lineno}" for frame in frames[1:] if frame.name == "<module>"), ""
    )
    _log.warning("skipped plugin %s: %s%s: %s", plugin, type(error).__name__, place, error)


def register(plugin: object) -> None:
    """Add a Python module or object with hook functions, in place of its earlier self."""
    name = _source(plugin)
    _manager.unregister(name=name)
    _manager.register(plugin, name)
    implemented = [caller.name for caller in _manager.get_hookcallers(plugin) or ()]
    mistyped = [hook for hook in implemented if hook not in _HOOKS]
    if mistyped or not implemented:
        _manager.unregister(name=name)
        if mistyped:
            raise unknown("hook", mistyped[0], _HOOKS)
        raise InputError("no function is marked with @hookimpl, such as nesybench_modules")


def _source(plugin: object) -> str:
    if file := getattr(plugin, "__file__", None):
        return str(Path(file).resolve())
    return str(getattr(plugin, "__name__", None) or repr(plugin))


class _FreshLoader(SourceFileLoader):
    """Never uses cached bytecode, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def load_plugin(path: str | Path) -> None:
    """Run a Python file and register its hooks. Files beside it can be imported from it.

    A file that fails to import is skipped with a warning, as an installed plugin is.
    """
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
        _refuse_borrowed_files(file, loader.get_code(name))
        loader.exec_module(plugin)
        register(plugin)
    except (Exception, SystemExit) as error:
        # Its earlier self must go too, or old code would run under the new file's hash.
        _manager.unregister(name=str(file))
        _files.pop(file, None)
        del sys.modules[name]
        _skip(str(path), error)
    else:
        _files[file] = None


def _refuse_borrowed_files(file: Path, code: CodeType) -> None:
    """Python has one `helpers` for all plugins, so a second would silently run the first's."""
    others = [str(other.parent) for other in _files if other.parent != file.parent]
    for name in {name.partition(".")[0] for name in code.co_names}:
        own = PathFinder.find_spec(name, [str(file.parent)])
        loaded = getattr(sys.modules.get(name), "__file__", None)
        theirs = own and loaded and PathFinder.find_spec(name, others)
        if own and own.origin and theirs and theirs.origin == loaded:
            raise ImportError(f"{own.origin} is hidden by another plugin's {loaded}; rename one")


def plugin_files() -> list[Path]:
    """The files given to `load_plugin`, for worker processes to load too."""
    return list(_files)


def offered_by(thing: object) -> set[str]:
    """The Python modules whose hooks returned this class or function."""
    return {home for offered, home in _offers.values() if offered is thing}


@cache
def _warn_once(message: str) -> None:
    _log.warning("%s", message)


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
            _warn_once(f"skipped {hook} of plugin {source}: {type(error).__name__}: {error}")
            continue
        for name, value in offered:
            if name in found:
                raise InputError(f"{kind} {name!r} comes from both {sources[name]} and {source}")
            found[name], sources[name] = value, source
            _offers[hook, name] = value, implementation.function.__module__
    return dict(sorted(found.items()))


def modules() -> dict[str, type[LogicModule]]:
    from nesybench.modules import LogicModule

    def named(offered: type[LogicModule]) -> tuple[str, type[LogicModule]]:
        if not (isinstance(offered, type) and issubclass(offered, LogicModule)):
            raise TypeError(f"{offered!r} is not a subclass of LogicModule")
        if not isinstance(getattr(offered, "name", None), str):
            raise TypeError(f"{offered.__name__} has no name")
        if not _USABLE_NAME.fullmatch(offered.name) or offered.name == SUPERVISED:
            raise ValueError(
                f"a module can't be named {offered.name!r}: a name has no spaces, commas, quotes "
                f"or parentheses, and {SUPERVISED!r} is the trainer's"
            )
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
