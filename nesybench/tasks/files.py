"""A user's own image files: decoding them, and reading class folders."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from nesybench.errors import InputError
from nesybench.tasks.hashing import Stamps, digest, digest_files, stamps_of
from nesybench.tasks.images import ImageSet, check_pool_size
from nesybench.tasks.naming import words_of
from nesybench.text import natural_key

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
LARGEST_KEPT_SIDE = 64
DEFAULT_SIDE = 32
_TRAINING = {"train", "training"}
_HELD_OUT = ({"test", "testing"}, {"val", "valid", "validation"})


@dataclass(frozen=True)
class Listing:
    """A folder's files and their classes. The first `training` come before the test split."""

    stamps: Stamps
    classes: tuple[int, ...]
    training: int
    names: tuple[str, ...]
    tested: str
    """The folder of the test split, if there is one."""
    unread: tuple[str, ...]


def locate(folder: Path, written: str) -> Path:
    """A path as a user wrote it in a file in `folder`, on any system."""
    # Unlike pathlib's, this leaves a name such as "~old.csv" alone instead of raising.
    return folder / os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111


@lru_cache(maxsize=4)
def decode(stamps: Stamps, size: int | None) -> NDArray[np.uint8]:
    """The files as (M, 1 or 3, H, W). Without `size`, small images of one shape keep it."""
    if size:
        check_pool_size(len(stamps), 3, size, size)
    pictures = []
    for file, _, _ in stamps:
        picture = _open(file, size or LARGEST_KEPT_SIDE)
        # Shrunk at once, so that memory never holds a folder of full-size photographs.
        is_kept = not size and max(picture.size) <= LARGEST_KEPT_SIDE
        pictures.append(picture if is_kept else _square(picture, size or DEFAULT_SIDE))
    if len({picture.size for picture in pictures}) > 1:
        pictures = [_square(picture, DEFAULT_SIDE) for picture in pictures]
    pixels = np.stack([np.asarray(picture) for picture in pictures]).transpose(0, 3, 1, 2)
    is_grey = (pixels == pixels[:, :1]).all()
    return np.ascontiguousarray(pixels[:, :1] if is_grey else pixels)


def decode_like(files: Sequence[Path], shape: Sequence[int], size: int | None) -> NDArray[np.uint8]:
    """The files as `decode` would give them among images that came out in `shape`."""
    channels, height, width = shape
    if not files or channels not in (1, 3):
        raise InputError("reading needs at least one file, and a network for grey or RGB images")
    check_pool_size(len(files), *shape)
    pictures = (
        _open(file, size or LARGEST_KEPT_SIDE)
        .resize((width, height), Image.Resampling.BILINEAR)
        .convert("L" if channels == 1 else "RGB")
        for file in files
    )
    return np.stack([np.atleast_3d(picture) for picture in pictures]).transpose(0, 3, 1, 2)


def _open(file: Path, side: int) -> Image.Image:
    """The image in RGB as a viewer shows it: upright, and on white where it is transparent."""
    try:
        with Image.open(file) as opened:
            opened.draft(None, (2 * side, 2 * side))  # a large JPEG decodes faster at a lower scale
            picture = ImageOps.exif_transpose(opened)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"can't read the image {file}: {error}") from error
    if picture.mode in ("I", "F"):
        raise InputError(
            f"{file} has 32-bit pixels, with no fixed range; save it with 8 or 16 bits"
        )
    if picture.mode.startswith("I;16"):  # converting would clip it to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(page, picture.convert("RGBA"))
    return picture.convert("RGB")


def _square(picture: Image.Image, side: int) -> Image.Image:
    return picture.resize((side, side), Image.Resampling.BILINEAR)


def folder_images(root: Path, size: int | None) -> ImageSet:
    """Reads ROOT/CLASS/*, or ROOT/train/CLASS/* with ROOT/test/CLASS/* (or training, testing)."""
    return _load(list_folder(root), size)


def folder_identity(root: Path) -> str:
    """A hash of the folder's files, classes and split, without decoding anything."""
    listing = list_folder(root)
    return digest(digest_files(listing.stamps), listing.classes, listing.training)


@lru_cache(maxsize=4)
def _load(listing: Listing, size: int | None) -> ImageSet:
    is_test = np.arange(len(listing.stamps)) >= listing.training
    return ImageSet(
        decode(listing.stamps, size),
        listing.classes,
        names=listing.names,
        is_test=is_test if is_test.any() else None,
        identity=digest_files(listing.stamps),
    )


def list_folder(root: Path) -> Listing:
    top = _subfolders(root)
    read = _split_folders(top)
    splits = [_subfolders(folder) for folder in read] or [top]
    tested = "".join(folder.name for folder in read[1:])
    unread = [name for name, folder in top.items() if read and folder not in read]
    if not splits[0]:
        raise InputError(f"{root} has no subfolders; it needs one folder of images for each class")
    if odd := splits[0].keys() ^ splits[-1].keys():
        raise InputError(f"{root}: the class {min(odd)!r} is in only one of train and test")
    files: list[Path] = []
    classes: list[int] = []
    ends = []
    for split in splits:
        for number, folder in enumerate(split.values()):
            found = [
                file
                for file in _in_order(folder, "**/*")
                if file.suffix.lower() in SUFFIXES and file.is_file()
            ]
            if not found:
                raise InputError(f"{folder} holds no images ({', '.join(SUFFIXES)})")
            files += found
            classes += [number] * len(found)
        ends.append(len(files))
    return Listing(
        stamps_of(files), tuple(classes), ends[0], tuple(splits[0]), tested, tuple(unread)
    )


def _split_folders(top: dict[str, Path]) -> list[Path]:
    """The training folder and any held-out one, such as seg_train and seg_test; or nothing."""

    def called(words: set[str]) -> list[Path]:
        named = (folder for name, folder in top.items() if words_of(name) & words)
        return sorted(named, key=lambda folder: len(folder.name))

    training = [folder for folder in called(_TRAINING) if _subfolders(folder)][:1]
    held_out = [folder for words in _HELD_OUT for folder in called(words)][:1]
    # Alone, "freight train" is a class.
    if training and (held_out or len(top) == 1 or training[0].name.lower() in _TRAINING):
        return training + held_out
    return []


def _subfolders(root: Path) -> dict[str, Path]:
    return {folder.name: folder for folder in _in_order(root, "*/")}


def _in_order(root: Path, pattern: str) -> Sequence[Path]:
    """Matches as a file manager shows them: 2 before 10, any letter case, nothing hidden."""
    names = {path: path.relative_to(root).as_posix() for path in root.glob(pattern)}
    return sorted(
        (path for path, name in names.items() if not re.search(r"(^|/)(\.|__MACOSX)", name)),
        key=lambda path: natural_key(names[path]),
    )
