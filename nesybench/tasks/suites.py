"""Reads suite files."""

import math
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from nesybench import registry
from nesybench.errors import InputError, unknown
from nesybench.logic import Spec
from nesybench.tasks.images import MAX_FACTS
from nesybench.tasks.recorded import read_recording
from nesybench.tasks.schema import StreamKeys, SuiteKeys, TaskKeys, read_keys
from nesybench.tasks.sequences import check_size
from nesybench.tasks.task import Stream, Suite, Task

MAX_FILE_BYTES = 16 << 20
CNN_IMAGE_SIZE = 32
CNN_LEARNING_RATE = 1e-4  # other networks get theirs from the images, at training
_SAMPLING_KEYS = ("length", "sequences", "labels", "class_weights", "images")


def load_suite(name_or_path: str | Path) -> Suite:
    """A standard suite or a plugin's by its name, or any TOML file. No image is read."""
    path = _find(name_or_path)
    with _within(str(path)):
        suite = read_keys(SuiteKeys, {"name": path.stem, **_read_toml(path)})
        with _within("[defaults]"):
            read_keys(TaskKeys, suite.defaults)
        if not suite.task:
            raise InputError("there is no [[task]]")
        tasks = []
        for number, table in enumerate(suite.task, start=1):
            with _within(f"task {table.get('name', number)!r}"):
                tasks.append(_task(suite, table, path.resolve().parent))
        name, uses = Counter(task.name for task in tasks).most_common(1)[0]
        if uses > 1:
            raise InputError(f"{uses} tasks are named {name!r}")
    return Suite(suite.name, suite.version, tuple(tasks), suite.seeds, suite.description)


def _find(name_or_path: str | Path) -> Path:
    path = Path(name_or_path).expanduser()
    if path.suffix.lower() == ".toml":
        return path
    named = registry.suites()
    if str(name_or_path) in named:
        return named[str(name_or_path)]
    if path.is_file():
        return path
    if holders := [suite for suite, file in named.items() if _has_task(file, str(name_or_path))]:
        raise InputError(f"{name_or_path!r} is a task; give: {holders[0]} --tasks {name_or_path}")
    raise unknown("suite", str(name_or_path), list(named))


def _has_task(suite: Path, name: str) -> bool:
    try:
        return any(task.name == name for task in load_suite(suite).tasks)
    except InputError:
        return False


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"a suite file may take {MAX_FILE_BYTES >> 20} MiB at most")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"can't read the suite file: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError("the file is not UTF-8; save it with that encoding") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from error


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _task(suite: SuiteKeys, table: dict[str, Any], folder: Path) -> Task:
    keys = read_keys(TaskKeys, _with_defaults(table, suite.defaults))
    if keys.name is None or keys.streams is None:
        raise InputError(f"{'streams' if keys.name else 'name'} is missing")
    if (keys.formula is None) == (keys.relations is None):
        raise InputError("give either formula or relations")
    streams = tuple(_stream(stream, keys) for stream in keys.streams)
    _check_streams(streams)
    spec = Spec(
        keys.formula,
        atoms=[atom for stream in streams for atom in stream.atoms],
        groups={stream.name: stream.atoms for stream in streams if stream.output == "softmax"},
        predicates=keys.predicates,
        relations=keys.relations,
    )
    plain = {field.name for field in fields(Task)} - {"streams"}
    settings = keys.model_dump(include=plain, exclude_none=True)
    if keys.perception == "cnn":
        settings.setdefault("image_size", CNN_IMAGE_SIZE)
        settings.setdefault("learning_rate", CNN_LEARNING_RATE)
    if keys.length:
        if keys.length[0] > keys.length[1]:
            raise InputError(f"length is [shortest, longest], not {keys.length}")
        settings["length"] = tuple(keys.length)
    if keys.recorded:
        recorded = read_recording(folder, keys.recorded, streams).sequences
        settings["length"] = (int(recorded.lengths.min()), int(recorded.lengths.max()))
        settings["sequences"] = len(recorded)
        settings["has_classes"] = recorded.classes is not None
    origin: dict[str, Any] = {"suite": suite.name, "suite_version": suite.version, "folder": folder}
    task = Task(spec=spec, streams=streams, **origin | settings)
    check_size(task.sequences, task.length[1], len(streams))
    if not task.recorded and (task.train_sequences or 0) > task.sequences * 4 // 5:
        raise InputError(
            f"train_sequences is {task.train_sequences}, but four fifths of sequences is only "
            f"{task.sequences * 4 // 5}"
        )
    return task


def _with_defaults(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The task's own keys, over those defaults that can apply to it."""
    if "formula" in table or "relations" in table:
        defaults = {k: v for k, v in defaults.items() if k not in ("formula", "relations")}
    if "recorded" not in defaults | table:
        return defaults | table
    for key in _SAMPLING_KEYS:
        if key in table:
            raise InputError(f"{key} doesn't apply to recorded sequences, which the CSV defines")
    kept = {key: value for key, value in defaults.items() if key not in _SAMPLING_KEYS}
    return kept | table | {"images": "recorded"}


def _stream(keys: StreamKeys, task: TaskKeys) -> Stream:
    with _within(f"stream {keys.name!r}"):
        count = keys.classes or len(keys.atoms or ()) or task.classes
        if count is None:
            raise InputError("classes is missing; give their number, or name them in atoms")
        atoms = keys.atoms or [f"{keys.name}{k}" for k in range(count)]
        weights = keys.class_weights or task.class_weights or [0.5] * count
        for key, values in (("atoms", atoms), ("class_weights", weights)):
            if len(values) != count:
                raise InputError(f"{key} has {len(values)} entries, for {count} classes")
        if keys.output == "softmax":
            if count < 2:
                raise InputError("a softmax stream needs at least 2 classes")
            total = math.fsum(weights)
            weights = [weight / total for weight in weights]
        elif count > MAX_FACTS:
            raise InputError(f"a sigmoid stream may show {MAX_FACTS} facts at most, not {count}")
        elif max(weights) >= 1:
            raise InputError("class_weights of a sigmoid stream are chances, each below 1")
    # One network can't learn both that class 1 is "ring" and that it is "open".
    images = keys.name if task.recorded and keys.atoms else task.images
    return Stream(keys.name, keys.images or images, tuple(atoms), tuple(weights), keys.output)


def _check_streams(streams: tuple[Stream, ...]) -> None:
    name, uses = Counter(stream.name for stream in streams).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} streams are named {name!r}")
    outputs = {stream.images: stream.output for stream in streams}
    for stream in streams:
        if outputs[stream.images] != stream.output:
            raise InputError(f"the streams on {stream.images!r} share a network, so also an output")
