"""Carries the caller's plugins into a worker process."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from nesybench import registry
from nesybench.errors import InputError
from nesybench.runs.plan import Run

_OFFERS = {
    "module": registry.modules,
    "perception": registry.perceptions,
    "image set": registry.image_sets,
}


@dataclass(frozen=True)
class Plugins:
    """Files for the worker to load, and a pickle of each thing that the runs need.

    The pickles serve for what the worker can't find itself, such as a class from a notebook.
    """

    files: list[Path]
    pickles: dict[tuple[str, str], bytes]

    @classmethod
    def needed_by(cls, runs: Iterable[Run]) -> Plugins:
        needed = set()
        for run in runs:
            needed |= {("module", run.method.name), ("perception", run.task.perception)}
            needed |= {("image set", stream.images) for stream in run.task.streams}
        pickles = {
            (kind, name): _pickled(kind, name, thing)
            for kind, offers in _OFFERS.items()
            for name, thing in offers().items()
            if (kind, name) in needed
        }
        return cls(registry.plugin_files(), pickles)

    def install(self) -> dict[str, str]:
        """Load the plugins here. Returns the source hash of each module that came from a file."""
        for file in self.files:
            registry.load_plugin(file)
        found: dict[str, Any] = {kind: offers() for kind, offers in _OFFERS.items()}
        copies: dict[str, dict[str, Any]] = {kind: {} for kind in _OFFERS}
        hashes = {}
        for (kind, name), pickled in self.pickles.items():
            if name not in found[kind]:
                copies[kind][name] = pickle.loads(pickled)
            elif kind == "module":
                hashes[name] = registry.source_hash(found[kind][name])
        registry.register(_Copies(copies))
        return hashes


def _pickled(kind: str, name: str, thing: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:
        raise InputError(
            f"{kind} {name!r} can't be sent to a worker process ({error}); "
            "define it at the top level of a plugin file"
        ) from error


class _Copies:
    def __init__(self, copies: dict[str, dict[str, Any]]) -> None:
        self._copies = copies

    @registry.hookimpl
    def nesybench_modules(self) -> Any:
        return self._copies["module"].values()

    @registry.hookimpl
    def nesybench_perceptions(self) -> Any:
        return self._copies["perception"]

    @registry.hookimpl
    def nesybench_image_sets(self) -> Any:
        return self._copies["image set"]
