"""Carries the caller's plugins into a worker process."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from nesybench import registry
from nesybench.errors import InputError
from nesybench.runs.plan import Run

type Need = tuple[str, str]

_OFFERS: dict[str, Callable[[], dict[str, Any]]] = {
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
    pickles: dict[Need, bytes]
    hashes: dict[Need, str]

    @classmethod
    def needed_by(cls, runs: Sequence[Run]) -> Plugins:
        needed = {need for run in runs for need in needs(run)}
        things = {
            (kind, name): thing
            for kind, offers in _OFFERS.items()
            for name, thing in offers().items()
            if (kind, name) in needed
        }
        pickles = {need: _pickled(*need, thing) for need, thing in things.items()}
        hashes = {need: registry.source_hash(thing) for need, thing in things.items()}
        hashes |= {("module", run.method.name): run.method.hash for run in runs}
        return cls(registry.plugin_files(), pickles, hashes)

    def install(self) -> dict[Need, str]:
        """Load the plugins here. Returns why each thing can't be used, for those that can't."""
        for file in filter(Path.is_file, self.files):
            registry.load_plugin(file)
        found = {kind: offers() for kind, offers in _OFFERS.items()}
        copies: dict[str, dict[str, Any]] = {kind: {} for kind in _OFFERS}
        problems = {}
        for (kind, name), pickled in self.pickles.items():
            if name not in found[kind]:
                try:
                    copies[kind][name] = pickle.loads(pickled)
                except Exception as error:
                    problems[kind, name] = f"a worker could not load {kind} {name!r}: {error}"
            elif registry.source_hash(found[kind][name]) != self.hashes[kind, name]:
                problems[kind, name] = (
                    f"{kind} {name!r} was edited after the command began, or differs on this worker"
                )
        registry.register(_Copies(copies))
        return problems


def needs(run: Run) -> set[Need]:
    image_sets = (("image set", stream.images) for stream in run.task.streams)
    return {("module", run.method.name), ("perception", run.task.perception), *image_sets}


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
