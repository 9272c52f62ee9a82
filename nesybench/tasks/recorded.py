"""A user's own sequences: a CSV with one row for each image, by sequence, instant and stream."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError, unknown
from nesybench.tables import read_table
from nesybench.tasks.files import locate
from nesybench.tasks.hashing import Stamps, stamps_of
from nesybench.tasks.recording import Recording
from nesybench.tasks.sequences import Sequences, check_size
from nesybench.text import natural_key

if TYPE_CHECKING:
    from nesybench.tasks.task import Stream

_LABELS = {"1": True, "0": False, "true": True, "false": False, "yes": True, "no": False}
_OPTIONAL = ("stream", "class", "split")
_SPLITS = {"train": False, "training": False, "test": True, "testing": True}
_ZERO_DECIMALS = re.compile(r"(?<=\d)[.,]00?$")  # a spreadsheet's 3.0; but 1.000 may be a thousand

type Image = tuple[str, Path]
"""The name of its pool, and its file."""


def read_recording(folder: Path, name: str, streams: tuple[Stream, ...]) -> Recording:
    """Reads the CSV, or recalls it while it is unchanged. No image is opened."""
    path = locate(folder, name)
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    return _read(stamps_of([path]), streams)


@lru_cache(maxsize=8)
def _read(stamps: Stamps, streams: tuple[Stream, ...]) -> Recording:
    path = stamps[0][0]
    required = ["sequence", "instant", "image", "label"] + ["stream"] * (len(streams) > 1)
    table = read_table(path, required, _OPTIONAL)
    rows = _Rows(path.parent, streams)
    names = list(table.columns)
    for line, *cells in table.astype(object).itertuples(name=None):
        try:
            rows.add(dict(zip(names, cells, strict=True)))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    try:
        return rows.recording(tuple(n for n in names if n not in (*required, *_OPTIONAL)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


class _Rows:
    """What the rows have said so far. Their order never matters."""

    def __init__(self, folder: Path, streams: tuple[Stream, ...]) -> None:
        self.folder, self.streams = folder, streams
        self.columns = {stream.name: column for column, stream in enumerate(streams)}
        self.shown: dict[str, dict[int, dict[int, Image]]] = defaultdict(lambda: defaultdict(dict))
        self.labels: dict[str, bool] = {}
        self.is_test: dict[str, bool] = {}
        self.classes: dict[Image, int] = {}
        self.files: dict[str, Path] = {}

    def add(self, row: dict[str, str]) -> None:
        for needed in ("sequence", "instant", "image"):
            if not row[needed]:
                raise InputError(f"the {needed} is empty")
        name, instant = row["sequence"], _whole(row["instant"])
        if instant is None:
            raise InputError(f"the instant {row['instant']!r} is not a whole number")
        column = _choose("stream", row["stream"], self.columns) if "stream" in row else 0
        stream = self.streams[column]
        image = (stream.images, self._file(row["image"]))
        if self.shown[name][instant].setdefault(column, image) != image:
            raise InputError(f"sequence {name!r} has two images for {stream.name} at {instant}")
        if row["label"]:
            label = _choose("label", _ZERO_DECIMALS.sub("", row["label"]), _LABELS)
            _agree(self.labels, name, label, f"sequence {name!r} has another label")
        if row.get("split"):
            if row["split"].lower().startswith("val"):
                raise InputError(
                    f"the split is {row['split']!r}; mark such sequences test to score on them, "
                    "or train, of which --validation holds out a fifth"
                )
            is_test = _choose("split", row["split"], _SPLITS)
            _agree(self.is_test, name, is_test, f"sequence {name!r} has another split")
        if row.get("class"):
            shows = _class(row["class"], stream)
            _agree(self.classes, image, shows, f"{row['image']} has another class")

    def _file(self, written: str) -> Path:
        if written not in self.files:
            file = locate(self.folder, written)
            if not os.path.isfile(file):  # noqa: PTH113 (it also says no to impossible names)
                raise InputError(f"there is no image {file}")
            self.files[written] = file.resolve()  # so that a link can't hide a reused image
        return self.files[written]

    def recording(self, ignored: tuple[str, ...]) -> Recording:
        names = sorted(self.shown, key=natural_key)
        if len(names) < 3:
            raise InputError(f"training and testing need at least 3 sequences, not {len(names)}")
        self._refuse_respellings(names)
        lengths = np.array([len(self.shown[name]) for name in names], np.int64)
        check_size(len(names), int(lengths.max()), len(self.streams))
        images = np.zeros((len(names), lengths.max(), len(self.streams)), np.int32)
        classes = np.zeros_like(images)
        pools: dict[str, dict[Path, int]] = {stream.images: {} for stream in self.streams}
        for row, name in enumerate(names):
            for time, (instant, shown) in enumerate(sorted(self.shown[name].items())):
                for column, stream in enumerate(self.streams):
                    if column not in shown:
                        raise InputError(
                            f"sequence {name!r} has no image for {stream.name} at {instant}"
                        )
                    pool, file = image = shown[column]
                    images[row, time, column] = pools[pool].setdefault(file, len(pools[pool]))
                    classes[row, time, column] = self._class_of(image, stream)
        labels = _of_each(names, self.labels, "label")
        return Recording(
            tuple(names),
            Sequences(images, classes if self.classes else None, lengths, labels),
            _of_each(names, self.is_test, "split") if self.is_test else None,
            tuple(stream.images for stream in self.streams),
            {pool: tuple(files) for pool, files in pools.items()},
            ignored,
        )

    def _refuse_respellings(self, names: Sequence[str]) -> None:
        """A slip in one row's name would otherwise cut a sequence in two, unnoticed."""
        spellings: dict[str, str] = {}
        for name in names:
            plain = unicodedata.normalize("NFKC", _ZERO_DECIMALS.sub("", name)).casefold()
            other = spellings.setdefault(plain, name)
            if other != name and self.shown[other].keys().isdisjoint(self.shown[name]):
                raise InputError(
                    f"{other!r} and {name!r} look like parts of one sequence; spell them alike, "
                    "or rename one"
                )

    def _class_of(self, image: Image, stream: Stream) -> int:
        if self.classes and image not in self.classes:
            raise InputError(f"{image[1]} has no class; give one for every image, or for none")
        shows = self.classes.get(image, 0)
        if shows >= stream.symbols:
            raise InputError(f"{image[1]} has a class that stream {stream.name} lacks")
        return shows


def _class(text: str, stream: Stream) -> int:
    """A class by its number or name. For a sigmoid stream, the facts that hold, or "none"."""
    atoms = {atom: number for number, atom in enumerate(stream.atoms)}
    if stream.output == "sigmoid":
        facts = [] if text.casefold() == "none" else text.replace(",", " ").split()
        return sum({1 << _choose("fact", fact, atoms) for fact in facts})
    number = _whole(text)
    if number is None:
        named = stream.number_of(text)
        return _choose("class", text, atoms) if named is None else named
    if not 0 <= number < stream.classes:
        raise InputError(f"stream {stream.name} has classes 0 to {stream.classes - 1}, not {text}")
    return number


def _whole(text: str) -> int | None:
    try:
        return int(_ZERO_DECIMALS.sub("", text))
    except ValueError:
        return None


def _choose[T](kind: str, text: str, options: Mapping[str, T]) -> T:
    """The option spelled `text`, or else the only one that differs from it in letter case."""
    if text in options:
        return options[text]
    alike = [value for key, value in options.items() if key.casefold() == text.casefold()]
    if len(alike) != 1:
        raise unknown(kind, text, options)
    return alike[0]


def _agree[K, V](known: dict[K, V], key: K, value: V, conflict: str) -> None:
    if known.setdefault(key, value) != value:
        raise InputError(f"{conflict} on an earlier line")


def _of_each(names: Sequence[str], values: Mapping[str, bool], kind: str) -> NDArray[np.bool_]:
    for name in names:
        if name not in values:
            raise InputError(f"sequence {name!r} has no {kind}")
    return np.array([values[name] for name in names])
