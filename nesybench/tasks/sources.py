"""Finds a stream's image set by name: built in, a plugin's, or a folder."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from nesybench import registry
from nesybench.errors import InputError, unknown
from nesybench.tasks import bundled, mnist
from nesybench.tasks.files import folder_identity, folder_images, locate
from nesybench.tasks.images import ImageSet
from nesybench.tasks.recorded import read_recording

if TYPE_CHECKING:
    from nesybench.tasks.task import Task

type Loader = Callable[[Path | None], ImageSet]

BUILT_IN: dict[str, Loader] = {
    "digits": lambda _: bundled.digits(),
    "glyphs": lambda _: bundled.glyphs(),
    "scenes": lambda _: bundled.scenes(),
    **{name: dataset.load for name, dataset in mnist.SETS.items()},
}


def load_images(task: Task, name: str, data_dir: str | Path | None) -> ImageSet:
    """The image set called `name` in the task. Each is read once per process."""
    source = find_source(task, name)
    if isinstance(source, Path):
        return folder_images(source, task.image_size)
    return _load(name, source, data_folder(data_dir))


def data_folder(given: str | Path | None) -> Path | None:
    named = given or os.environ.get("NESYBENCH_DATA_DIR")
    return Path(named).expanduser().resolve() if named else None


def source_identity(task: Task) -> list[str]:
    """Hashes of the user's own files and plugins, so that editing them makes another task."""
    if task.recorded:
        hashes = [read_recording(task.folder, task.recorded, task.streams).hash]
    else:
        names = dict.fromkeys(s.images for s in task.streams if s.images not in BUILT_IN)
        hashes = [
            folder_identity(source) if isinstance(source, Path) else registry.source_hash(source)
            for source in (find_source(task, name) for name in names)
        ]
    if task.perception not in ("mlp", "cnn") and task.perception in registry.perceptions():
        hashes.append(registry.source_hash(registry.perceptions()[task.perception]))
    return hashes


def find_source(task: Task, name: str) -> Loader | Path:
    plugged: dict[str, Loader] = registry.image_sets()
    if name in plugged and name in BUILT_IN:
        raise InputError(
            f"the image set {name!r} is built in, and also comes from {plugged[name].__module__}"
        )
    if loader := plugged.get(name) or BUILT_IN.get(name):
        return loader
    folder = locate(task.folder, name)
    if folder.is_dir():
        return folder
    error = unknown("image set", name, [*BUILT_IN, *plugged])
    raise InputError(f"{error} (and there is no folder {folder})")


@cache
def _load(name: str, loader: Loader, data_dir: Path | None) -> ImageSet:
    try:
        images = loader(data_dir)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the image set {name!r} failed to load: {error!r}") from error
    if not isinstance(images, ImageSet):
        raise InputError(
            f"the loader of {name!r} returned {type(images).__name__}, not an ImageSet"
        )
    return images
