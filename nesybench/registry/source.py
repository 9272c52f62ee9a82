"""A hash of a plugin's source, so that an edit never leaves stale results in use."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any
from uuid import uuid4

from nesybench.registry.plugins import offered_by

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_PLATFORM = ("nesybench", "torch")  # their versions are recorded instead


def source_hash(thing: Any) -> str:
    """Hash the files that define or offer a class or function, and the author's that they import.

    Code without a file, as in a notebook, gets a fresh hash each time, so it is never reused.
    """
    # A factory's class or a `partial` gets its settings from the plugin that offers it.
    homes = offered_by(thing) | {owner.__module__ for owner in getattr(thing, "__mro__", [thing])}
    homes = {name for name in homes if name.partition(".")[0] not in sys.stdlib_module_names}
    own = {name.partition(".")[0] for name in homes}
    pending = [name for name in homes if name.partition(".")[0] not in _PLATFORM]
    if any(_file(name) is None for name in pending):
        return f"u{uuid4().hex[:15]}"
    sources: dict[Path, bytes] = {}
    while pending:
        name = pending.pop()
        top, file = name.partition(".")[0], _file(name)
        if top in _PLATFORM or file is None or file in sources:
            continue
        if top in own or not any(file.is_relative_to(folder) for folder in _LIBRARIES):
            sources[file] = file.read_bytes().replace(b"\r\n", b"\n")
            package = name if file.name == "__init__.py" else name.rpartition(".")[0]
            pending += _imports(sources[file], package) if file.suffix == ".py" else ()
    return "m" + hashlib.sha256(b"\0".join(sorted(sources.values()))).hexdigest()[:15]


def _file(name: str) -> Path | None:
    """A module's file, found without importing anything."""
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:
        parent, _, last = name.rpartition(".")
        home = _file(parent) if parent else None
        found = PathFinder.find_spec(last, [str(home.parent)] if home else [] if parent else None)
        origin = found and found.origin
    return Path(origin) if origin and Path(origin).is_file() else None


def _imports(source: bytes, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # in a file imported late; the run that reaches it fails with the cause
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
