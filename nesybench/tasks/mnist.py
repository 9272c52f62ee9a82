"""MNIST and Fashion-MNIST: found on disk, known by their contents, or downloaded once.

The two sets have the same file names and shapes, so only a hash can tell them apart.
"""

import gzip
import socket
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from nesybench.errors import InputError
from nesybench.tasks.images import ImageSet

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
SYSTEM_FOLDER = Path("/usr/share/datasets")  # where Debian's dataset-* packages install
_MAX_FILE_BYTES = 1 << 26
_TIMEOUT_SECONDS = 30


class MissingImages(InputError):
    """The image set is not on this machine, and was not or could not be downloaded."""


@dataclass(frozen=True)
class IdxSet:
    """A data set in four IDX files."""

    title: str
    torchvision_class: str
    folder_names: tuple[str, ...]
    hash: str

    def load(self, data_dir: Path | None) -> ImageSet:
        """Looks in `data_dir`, the cache and the system, and downloads if `data_dir` is None."""
        if data_dir is not None and not data_dir.is_dir():
            raise MissingImages(f"the data folder {data_dir} does not exist. {self._advice()}")
        seen = []
        for folder in self._folders(data_dir):
            images = _read(folder)
            if images.hash == self.hash:
                return images
            other = next(
                (known.title for known in SETS.values() if known.hash == images.hash), None
            )
            if other is None:
                raise InputError(
                    f"the files in {folder} are not {self.title}: their contents differ from the "
                    "published set. Replace or remove them."
                )
            seen.append(f" ({folder} holds {other})")
        if data_dir is not None:
            raise MissingImages(f"no {self.title} in {data_dir}{''.join(seen)}. {self._advice()}")
        self._download()
        return self.load(self._cache)

    @property
    def _cache(self) -> Path:
        return user_cache_path("nesybench") / "data" / self.torchvision_class

    def _folders(self, data_dir: Path | None) -> Iterator[Path]:
        """Each of the usual places that holds the four files."""
        places = [self._cache, *self._named_folders(SYSTEM_FOLDER)]
        if data_dir is not None:
            places = [*self._named_folders(data_dir), data_dir, *places]
        for place in places:
            yield from (folder for folder in (place, place / "raw") if _files(folder))

    def _named_folders(self, root: Path) -> list[Path]:
        return [
            folder
            for folder in sorted(root.glob("*/"))
            if "".join(filter(str.isalnum, folder.name.lower())) in self.folder_names
        ]

    def _download(self) -> None:
        from filelock import FileLock
        from torchvision import datasets

        target = self._cache
        earlier_timeout = socket.getdefaulttimeout()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            # torchvision takes no lock, sets no timeout and trusts half-unpacked files.
            socket.setdefaulttimeout(_TIMEOUT_SECONDS)
            with (
                FileLock(target.with_suffix(".lock")),
                tempfile.TemporaryDirectory(dir=target.parent) as scratch,
            ):
                if not _files(target):
                    fetched = getattr(datasets, self.torchvision_class)(scratch, download=True)
                    target.mkdir(exist_ok=True)
                    for name in FILES:
                        Path(fetched.raw_folder, f"{name}.gz").replace(target / f"{name}.gz")
        except (RuntimeError, OSError, HTTPException) as error:
            cause = " ".join(str(error).split())
            raise MissingImages(
                f"{self.title} could not be downloaded. {self._advice()}\n({cause})"
            ) from error
        finally:
            socket.setdefaulttimeout(earlier_timeout)

    def _advice(self) -> str:
        return (
            f"Put {self.title}'s four files ({', '.join(FILES)}), gzipped or not, in a folder and "
            f"pass it as --data-dir, or put them in {self._cache}."
        )


SETS = {
    "mnist": IdxSet("MNIST", "MNIST", ("mnist",), "0d74161af58987ee"),
    "fmnist": IdxSet(
        "Fashion-MNIST", "FashionMNIST", ("fashionmnist", "fmnist", "fashion"), "45c1a182682cd165"
    ),
}


def _files(folder: Path) -> list[Path]:
    """The four files, or nothing if one is missing."""
    found = []
    for name in FILES:
        # Some unpackers give train-images.idx3-ubyte.
        forms = (f"{name}.gz", name, name.replace("-idx", ".idx"))
        found += [folder / form for form in forms if (folder / form).is_file()][:1]
    return found if len(found) == len(FILES) else []


def _read(folder: Path) -> ImageSet:
    arrays = [_read_idx(file) for file in _files(folder)]
    try:
        # The paper normalises both sets with MNIST's statistics.
        return ImageSet(*arrays, mean=0.1307, std=0.3081)
    except InputError as error:
        raise InputError(f"the files in {folder} don't belong together: {error}") from error


def _read_idx(file: Path) -> NDArray[np.uint8]:
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
            content = stream.read(_MAX_FILE_BYTES)
        axes = content[3]
        shape = np.frombuffer(content, ">u4", axes, offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)
    except (OSError, EOFError, zlib.error, ValueError, IndexError) as error:
        raise InputError(f"{file} is damaged ({error}). Replace or remove it.") from error
