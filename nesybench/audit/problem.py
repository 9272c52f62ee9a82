"""A task reduced to what its labels depend on: the formula, the streams and the lengths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nesybench.logic import Constant, Formula, Spec, atoms_of
from nesybench.tasks import Stream, Task, atom_traces

# For each reading, the symbol that each true symbol is taken for.
type Mapping = tuple[tuple[int, ...], ...]
# Which streams an atom reads, and its truth with one axis for each of them.
type Table = tuple[tuple[int, ...], NDArray[np.bool_]]


@dataclass(frozen=True)
class Reading:
    """Streams that read the same outputs of the same network, and so make the same mistakes.

    A symbol is a class, or for sigmoid outputs a bit mask of the facts that hold.
    """

    images: str
    sigmoid: bool
    symbols: int
    streams: tuple[Stream, ...]

    def narrows(self, wider: Reading) -> bool:
        """Whether this reads the first few of the outputs that `wider` reads."""
        same_outputs = (self.images, self.sigmoid) == (wider.images, wider.sigmoid)
        return same_outputs and self.symbols < wider.symbols

    def name(self, symbol: int) -> str:
        if not self.sigmoid:
            return str(symbol)
        facts = (atom for bit, atom in enumerate(self.streams[0].atoms) if symbol >> bit & 1)
        return f"{{{' '.join(facts)}}}"


@dataclass(frozen=True)
class Problem:
    spec: Spec
    streams: tuple[Stream, ...]
    length: tuple[int, int]
    # What every sampled trace satisfies: in a task of events, that each has one run.
    support: Formula

    @classmethod
    def of(cls, task: Task) -> Problem:
        relations = task.spec.relations
        support = relations.occurrence() if relations else Constant(True)
        return cls(task.spec, task.streams, task.length, support)

    @cached_property
    def readings(self) -> tuple[Reading, ...]:
        alike: dict[tuple[str, bool, int], list[Stream]] = {}
        for stream in self.streams:
            key = stream.images, stream.output == "sigmoid", stream.symbols
            alike.setdefault(key, []).append(stream)
        return tuple(Reading(*key, tuple(streams)) for key, streams in alike.items())

    @cached_property
    def reading_of(self) -> tuple[int, ...]:
        """For each stream, the index of its reading."""
        index = {s.name: i for i, reading in enumerate(self.readings) for s in reading.streams}
        return tuple(index[stream.name] for stream in self.streams)

    @cached_property
    def identity(self) -> Mapping:
        return tuple(tuple(range(reading.symbols)) for reading in self.readings)

    def tables(self, mapping: Mapping) -> dict[str, Table]:
        """The truth of each atom in use, given the true symbols, once they have been mapped."""
        seen = [np.array(mapping[reading]) for reading in self.reading_of]
        return {
            atom: (streams, truth[np.ix_(*(seen[stream] for stream in streams))])
            for atom, (streams, truth) in self._tables.items()
        }

    def describe(self, mapping: Mapping) -> str:
        """The symbols that a mapping moves, as in `2->3, 3->2`."""
        parts = []
        for reading, targets in zip(self.readings, mapping, strict=True):
            moves = ", ".join(
                f"{reading.name(symbol)}->{reading.name(target)}"
                for symbol, target in enumerate(targets)
                if symbol != target
            )
            streams = ",".join(stream.name for stream in reading.streams)
            if moves:
                parts.append(f"{streams}: {moves}" if len(self.readings) > 1 else moves)
        return "; ".join(parts)

    @cached_property
    def _tables(self) -> dict[str, Table]:
        used = {*atoms_of(self.spec.formula), *atoms_of(self.support)}
        tables: dict[str, Table] = {}
        for index, stream in enumerate(self.streams):
            truths = atom_traces([stream], np.arange(stream.symbols, dtype=np.int32)[None, :, None])
            tables |= {atom: ((index,), truths[0, :, k]) for k, atom in enumerate(stream.atoms)}
        position = {stream.name: index for index, stream in enumerate(self.streams)}
        for atom, predicate in self.spec.predicates.items():
            tables[atom] = tuple(position[name] for name in predicate.streams), predicate.table
        return {atom: table for atom, table in tables.items() if atom in used}
