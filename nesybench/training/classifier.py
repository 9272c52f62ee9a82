"""A trained network as a file, with all that is needed to apply it to new images."""

import io
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from nesybench.errors import InputError, unknown
from nesybench.tasks import ImageSet, Task, TaskData
from nesybench.tasks.files import decode_like
from nesybench.training.networks import find_perception
from nesybench.training.perception import activate

_FORMAT = 1
_CHUNK = 1024
_OTHER_SCALE = 8


@dataclass(frozen=True)
class Classifier:
    """One stream's network. `shape` is that of its image set, before any resizing to `size`."""

    network: nn.Module
    atoms: tuple[str, ...]
    output: Literal["softmax", "sigmoid"]
    shape: tuple[int, int, int]
    size: int | None
    mean: float
    std: float
    peak: float
    """The largest pixel that the image set could hold, once uint8 ones are divided by 255."""

    def read(self, files: str | Path | Iterable[str | Path]) -> Tensor:
        """(files, atoms): each atom's probability in each image file."""
        paths = list(map(Path, [files] if isinstance(files, str | Path) else files))
        return self(decode_like(paths, self.shape, self.size))

    @torch.no_grad()
    def __call__(self, images: ArrayLike) -> Tensor:
        """(M, atoms), for pixels as `ImageSet` takes them."""
        given = ImageSet(images, None, mean=self.mean, std=self.std)
        if given.pixels.shape[1:] != self.shape:
            raise InputError(
                f"the network was trained on images of shape {self.shape}, "
                f"and these are {given.pixels.shape[1:]}"
            )
        peak, is_bytes = _peak(given), given.pixels.dtype == np.uint8
        if peak > _OTHER_SCALE * self.peak or (is_bytes and self.peak > _OTHER_SCALE):
            raise InputError(
                f"the network was trained on pixels up to {self.peak:g}, and these go up to "
                f"{peak:g}; only uint8 pixels are divided by 255"
            )
        logits = torch.cat([self.network(part) for part in given.tensor(self.size).split(_CHUNK)])
        return activate(logits[:, : len(self.atoms)], self.output)


def _peak(images: ImageSet) -> float:
    return 1.0 if images.pixels.dtype == np.uint8 else float(np.abs(images.pixels).max())


def weights_file(task: Task, data: TaskData, weights: dict[str, Tensor]) -> bytes:
    streams = {}
    for stream in task.streams:
        pool = data.pools[stream.images]
        mean, std = pool.source.normalisation
        streams[stream.name] = {
            "images": stream.images,
            "outputs": task.outputs(stream.images),
            "input_shape": tuple(pool.images.shape[1:]),
            "classifier": {
                "atoms": stream.atoms,
                "output": stream.output,
                "shape": pool.source.pixels.shape[1:],
                "size": pool.size,
                "mean": float(mean),
                "std": float(std),
                "peak": _peak(pool.source),
            },
        }
    contents = {"format": _FORMAT, "perception": task.perception, "streams": streams}
    torch.save(contents | {"weights": weights}, buffer := io.BytesIO())
    return buffer.getvalue()


def load_classifier(file: str | Path, stream: str | None = None) -> Classifier:
    """A stream's network, from a file of `--save-weights`. A lone stream needs no name."""
    saved = _read(file)
    streams = saved["streams"]
    if stream is None and len(streams) > 1:
        raise InputError(f"{file} has several streams; give --stream one of {', '.join(streams)}")
    if (found := streams.get(stream or next(iter(streams)))) is None:
        raise unknown("stream", str(stream), streams)
    with torch.random.fork_rng(devices=[]):
        network = find_perception(saved["perception"])(found["input_shape"], found["outputs"])
    try:
        names = network.state_dict()
        network.load_state_dict({n: saved["weights"][f"{found['images']}.{n}"] for n in names})
    except (KeyError, RuntimeError) as error:
        raise InputError(
            f"the network {saved['perception']!r} has changed since {file} was saved: {error}"
        ) from error
    return Classifier(network.eval(), **found["classifier"])


def _read(file: str | Path) -> dict[str, Any]:
    if not Path(file).is_file():
        raise InputError(f"there is no file {file}; give one of a results folder's weights/*.pt")
    try:
        saved: dict[str, Any] = torch.load(file, weights_only=True)
        newer = saved["format"] > _FORMAT
    except (
        pickle.UnpicklingError,
        EOFError,
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
    ) as error:
        raise InputError(f"{file} is not a file of --save-weights") from error
    if newer:
        raise InputError(f"{file} is in a newer format; upgrade nesybench")
    return saved
