"""From what the user asks for to the list of runs."""

import inspect
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nesybench import registry, training
from nesybench.engine import BACKENDS
from nesybench.errors import InputError, unknown
from nesybench.registry import ModuleChoice
from nesybench.registry.choice import OWN_MODULES
from nesybench.results import FORMAT_VERSION
from nesybench.runs.record import Key, Record
from nesybench.tasks import Task
from nesybench.tasks.sources import load_images

MAX_RUNS = 1_000_000
MAX_SEED = 2**32 - 1
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Method:
    """A module with its options, or the trainer's supervised mode."""

    label: str
    name: str
    version: str
    hash: str

    @classmethod
    def find(cls, text: str) -> Method:
        choice, available = ModuleChoice.parse(text), registry.modules()
        if choice.name == registry.SUPERVISED:
            if choice.options:
                raise InputError(f"{choice.name!r} takes no options")
            return cls(choice.name, choice.name, "1", registry.source_hash(training.train))
        if choice.name not in available:
            raise unknown("module", choice.name, [*available, registry.SUPERVISED], OWN_MODULES)
        kind = available[choice.name]
        try:
            inspect.signature(kind).bind(None, **choice.options)
        except TypeError as error:
            raise InputError(f"bad options for module {choice.name!r}: {error}") from None
        return cls(str(choice), choice.name, str(kind.version), registry.source_hash(kind))


@dataclass(frozen=True)
class Run:
    """One module trained on one task with one seed. It is all that a worker is told."""

    task: Task
    method: Method
    seed: int
    setup: training.Setup
    data_dir: Path | None = None
    threads: int = 1
    jobs: int = 1
    images: tuple[str, ...] = ()
    """The hashes of the image sets that plugins load, which may depend on `data_dir`."""

    def __str__(self) -> str:
        return f"{self.task.name} {self.method.label} seed {self.seed}"

    @cached_property
    def cell(self) -> str:
        task, setup = self.task, self.setup
        names = [task.suite, task.name, task.settings, self.method.label]
        return json.dumps([*names, setup.device, setup.precision, setup.backend])

    @cached_property
    def key(self) -> Key:
        task, method = self.task, self.method
        parts = [str(task.suite_version), task.hash, method.version, method.hash, *self.images]
        return self.cell, " ".join(parts), self.seed

    def record(self) -> Record:
        """The columns that are known before the run starts."""
        task = self.task
        row = {
            "suite": task.suite,
            "task": task.name,
            "module": self.method.label,
            "seed": self.seed,
            "status": "failed",
            "epochs": task.epochs,
            "device": self.setup.device,
            "threads": self.threads,
            "jobs": self.jobs,
            "classes": max(stream.classes for stream in task.streams),
            "length": task.length[1],
            "settings": task.settings,
            "precision": self.setup.precision,
            "format_version": FORMAT_VERSION,
            "suite_version": task.suite_version,
            "module_version": self.method.version,
            "task_hash": task.hash,
            "module_hash": self.method.hash,
            "training_seed": self.seed,
        }
        return Record(row, cell=self.key[0], fingerprint=self.key[1])


def plugin_images(task: Task, data_dir: Path | None) -> tuple[str, ...]:
    names = sorted({stream.images for stream in task.streams} & registry.image_sets().keys())
    return tuple(load_images(task, name, data_dir).hash for name in names)


def make_setup(
    device: str, backend: str | None, precision: str, keep_weights: bool = False
) -> training.Setup:
    for kind, name, choices in (
        ("device", device, DEVICES),
        ("back end", backend, BACKENDS),
    ):
        if name is not None and name not in choices:
            raise unknown(kind, name, choices)
    return training.Setup(
        device=device, backend=backend, precision=precision, keep_weights=keep_weights
    )


def pair_up(tasks: Iterable[Task], modules: Sequence[str] | None) -> list[tuple[Task, Method]]:
    """Each task with each module asked for, or by default with each module that applies to it."""
    if modules is not None:
        chosen = dict.fromkeys(map(Method.find, dict.fromkeys(map(_canonical, modules))))
        if not chosen:
            raise InputError("the list of modules is empty")
        return [(task, method) for task in tasks for method in chosen]
    # A module whose options have no defaults can only be run by asking for it.
    kinds = {name: kind for name, kind in registry.modules().items() if _needs_no_options(kind)}
    methods = {name: Method.find(name) for name in [*kinds, registry.SUPERVISED]}
    return [
        (task, method)
        for task in tasks
        for name, method in methods.items()
        if (task.has_classes if name == registry.SUPERVISED else kinds[name].applies_to(task.spec))
    ]


def _canonical(text: str) -> str:
    return str(ModuleChoice.parse(text))


def _needs_no_options(kind: type) -> bool:
    try:
        inspect.signature(kind).bind(None)
    except TypeError:
        return False
    return True


def read_seeds(seeds: int | str | Sequence[int]) -> Sequence[int]:
    """A count N means 0..N-1. Text may also be a range with both ends, such as "100..104"."""
    if isinstance(seeds, str):
        if not (found := re.fullmatch(r"(\d{1,12})(?:\.\.(\d{1,12}))?", seeds.strip())):
            raise InputError(f"seeds must be a count or a range such as 100..104, not {seeds!r}")
        seeds = range(int(found[1]), int(found[2]) + 1) if found[2] else int(found[1])
    listed = range(seeds) if isinstance(seeds, int | np.integer) else seeds
    if not 1 <= len(listed) <= MAX_RUNS:
        raise InputError(f"there must be 1 to {MAX_RUNS:,} seeds, not {len(listed):,}")
    if not all(0 <= seed <= MAX_SEED for seed in listed):
        raise InputError(f"a seed must be between 0 and {MAX_SEED:,}")
    return list(dict.fromkeys(map(int, listed)))


def read_shard(shard: str | None) -> slice:
    """Shard N/N is shard 0/N, so an array of jobs may count from 0 or from 1."""
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", "1/1" if shard is None else shard.strip())
    if not found or not 0 <= int(found[1]) <= int(found[2]) or not int(found[2]):
        raise InputError(f"a shard is I/N with I in 1..N or 0..N-1, such as 2/8, not {shard!r}")
    return slice((int(found[1]) - 1) % int(found[2]), None, int(found[2]))


def arrange[T](cells: Sequence[T], seeds: Sequence[int], shard: slice) -> list[tuple[T, int]]:
    """One shard's cells and seeds, in the order of running.

    Each cell's seeds are dealt out in turn, so every shard gets its share of the slow cells. Runs
    go seed by seed: neighbours share their data, and an interrupted suite has paired seeds.
    """
    if (count := len(cells) * len(seeds)) > MAX_RUNS:
        raise InputError(f"{count:,} runs are past the limit of {MAX_RUNS:,} for one command")
    places = sorted(divmod(index, len(seeds))[::-1] for index in range(count)[shard])
    return [(cells[cell], seeds[seed]) for seed, cell in places]
