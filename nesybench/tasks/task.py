"""What a task is: a specification, its image streams, and how to sample and train on them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from nesybench.errors import InputError
from nesybench.logic import Spec
from nesybench.tasks.hashing import digest
from nesybench.tasks.sources import source_identity
from nesybench.text import matching, split_names

MAX_EPOCHS = 1_000_000


@dataclass(frozen=True)
class Stream:
    """One image per instant, read by the network of its image set.

    A softmax stream shows one of its `classes`, and `weights` are their frequencies. A sigmoid
    stream shows any subset of `classes` facts, and `weights` are the chances that each holds.
    """

    name: str
    images: str
    atoms: tuple[str, ...]
    weights: tuple[float, ...]
    output: Literal["softmax", "sigmoid"] = "softmax"

    @property
    def classes(self) -> int:
        return len(self.atoms)

    @property
    def symbols(self) -> int:
        """How many values an instant can take: classes, or bit masks of facts."""
        return 1 << self.classes if self.output == "sigmoid" else self.classes

    def number_of(self, name: str) -> int | None:
        """The one class that people would call `name`: "Red car" is `red_car`, or `x_red_car`."""
        plain = re.sub(r"[\s-]+", "_", name)
        for spelling in (plain, self.name + plain, f"{self.name}_{plain}"):
            alike = [k for k, atom in enumerate(self.atoms) if atom.lower() == spelling.lower()]
            if len(alike) == 1:
                return alike[0]
        return None


# Marks the fields that say where a task came from, and not what it means.
_ORIGIN = {"origin": True}


@dataclass(frozen=True, kw_only=True)
class Task:
    """One cell of a suite. docs/suite-files.md describes each key."""

    suite: str = field(metadata=_ORIGIN)
    suite_version: int = field(metadata=_ORIGIN)
    name: str = field(metadata=_ORIGIN)
    folder: Path = field(default=Path(), metadata=_ORIGIN)
    """Where relative paths start: the suite file's folder."""
    standard_epochs: int | None = field(default=None, metadata=_ORIGIN)
    """The suite's own number of epochs, once `changed` has replaced it."""
    has_classes: bool = field(default=True, metadata=_ORIGIN)
    """False for recorded sequences that come without image classes."""

    spec: Spec
    streams: tuple[Stream, ...]
    perception: str = "mlp"
    learning_rate: float | None = None
    epochs: int = 30
    batch_size: int = 64
    length: tuple[int, int] = (2, 10)
    sequences: int = 1000
    labels: Literal["natural", "balanced"] = "natural"
    label_noise: float = 0.0
    train_sequences: int | None = None
    test_images: Literal["disjoint", "shared"] = "disjoint"
    image_size: int | None = None
    recorded: str | None = None
    validation: bool = False

    def __str__(self) -> str:
        return f"{self.suite}/{self.name}"

    def outputs(self, images: str) -> int:
        """The logits of the network that reads an image set: as many as its widest stream needs."""
        return max(stream.classes for stream in self.streams if stream.images == images)

    @cached_property
    def hash(self) -> str:
        """Identifies what the task means, the user's own image files and plugins included.

        Keys at their default are left out, so adding a key to the format changes no hash.
        """
        meaning = {
            key.name: getattr(self, key.name)
            for key in fields(self)
            if not key.metadata and getattr(self, key.name) != key.default
        }
        spec = self.spec
        meaning["spec"] = {
            "formula": str(spec.formula),
            "predicates": {name: "".join(p.text.split()) for name, p in spec.predicates.items()},
            "relations": spec.relations and "".join(spec.relations.text.split()),
        }
        meaning["streams"] = [
            (s.name, s.images, s.atoms, s.weights, s.output) for s in self.streams
        ]
        # The letter keeps a spreadsheet from reading the hash as a number.
        return "t" + digest(meaning, source_identity(self))

    @property
    def settings(self) -> str:
        """How the task differs from its suite's, such as "epochs=5 validation", or ""."""
        changes = []
        if self.standard_epochs not in (None, self.epochs):
            changes.append(f"epochs={self.epochs}")
        if self.validation:
            changes.append("validation")
        return " ".join(changes)

    def changed(self, epochs: int | None = None, validation: bool = False) -> Task:
        """The task with other settings. It has another hash, so its runs are never pooled."""
        task = replace(self, validation=True) if validation else self
        if epochs is None or epochs == self.epochs:
            return task
        if not 1 <= epochs <= MAX_EPOCHS:
            raise InputError(f"epochs must be between 1 and {MAX_EPOCHS:,}, not {epochs}")
        return replace(task, epochs=epochs, standard_epochs=self.standard_epochs or self.epochs)


@dataclass(frozen=True)
class Suite:
    """A named, versioned list of tasks. `seeds` is how many a run takes by default."""

    name: str
    version: int
    tasks: tuple[Task, ...]
    seeds: int = 10
    description: str = ""

    def select(self, names: Iterable[str] | None = None) -> tuple[Task, ...]:
        """The tasks that match any name or pattern, as in "a,b*", in order. None means all."""
        patterns = split_names(names) if isinstance(names, str) else list(names or ["*"])
        chosen = matching("task", patterns, [task.name for task in self.tasks])
        return tuple(task for task in self.tasks if task.name in chosen)
