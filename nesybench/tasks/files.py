"""A user's own image files: decoding them, and reading class folders."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError
from nesybench.tasks.hashing import Stamps, digest, digest_files, stamps_of
from nesybench.tasks.images import ImageSet, check_pool_size

SUFFIXES = frozenset(".bmp .gif .jpeg .jpg .pbm .pgm .png .ppm .tif .tiff .webp".split())
LARGEST_KEPT_SIDE = 64
DEFAULT_SIDE = 32

type Listing = tuple[Stamps, tuple[int, ...], int]
"""The files, their classes, and how many of them come before the test split."""


@lru_cache(maxsize=4)
def decode(stamps: Stamps, size: int | None) -> NDArray[np.uint8]:
    """The files as (M, 1 or 3, H, W). Without `size`, small images of one shape keep it."""
    from PIL import Image, ImageOps

    if size:
        check_pool_size(len(stamps), 3, size, size)
    pictures = []
    for file, _, _ in stamps:
        try:
            with Image.open(file) as opened:
                picture = ImageOps.exif_transpose(opened)
                if picture.mode.startswith("I;16"):  # converting would clip it to white
                    picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
                elif picture.mode in ("I", "F"):
                    raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
                page = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(page, picture.convert("RGBA")).convert("RGB")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"can't read the image {file}: {error}") from error
        if size or max(picture.size) > LARGEST_KEPT_SIDE:
            # Shrunk at once, so that memory never holds a folder of full-size photographs.
            picture = picture.resize((size or DEFAULT_SIDE,) * 2, Image.Resampling.BILINEAR)
        pictures.append(picture)
    if len({picture.size for picture in pictures}) > 1:
        pictures = [p.resize((DEFAULT_SIDE,) * 2, Image.Resampling.BILINEAR) for p in pictures]
    pixels = np.stack([np.asarray(picture) for picture in pictures]).transpose(0, 3, 1, 2)
    is_grey = (pixels == pixels[:, :1]).all()
    return np.ascontiguousarray(pixels[:, :1] if is_grey else pixels)


def folder_images(root: Path, size: int | None) -> ImageSet:
    """Reads ROOT/CLASS/*, or ROOT/train/CLASS/* with ROOT/test/CLASS/*."""
    return _load(_list(root), size)


def folder_identity(root: Path) -> str:
    """A hash of the folder's files, classes and split, without decoding anything."""
    stamps, classes, training = _list(root)
    return digest(digest_files(stamps), classes, training)


@lru_cache(maxsize=4)
def _load(listing: Listing, size: int | None) -> ImageSet:
    stamps, classes, training = listing
    pixels, identity = decode(stamps, size), digest_files(stamps)
    if training == len(stamps):
        return ImageSet(pixels, classes, identity=identity)
    train, test = slice(training), slice(training, None)
    return ImageSet(pixels[train], classes[train], pixels[test], classes[test], identity=identity)


def _list(root: Path) -> Listing:
    top = _subfolders(root)
    named = {name.lower(): folder for name, folder in top.items()}
    splits = [top]
    if "train" in named and any(_subfolders(named["train"])):
        splits = [_subfolders(named[split]) for split in ("train", "test") if split in named]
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
                raise InputError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))})")
            files += found
            classes += [number] * len(found)
        ends.append(len(files))
    return stamps_of(files), tuple(classes), ends[0]


def _subfolders(root: Path) -> dict[str, Path]:
    return {folder.name: folder for folder in _in_order(root, "*/")}


def _in_order(root: Path, pattern: str) -> Sequence[Path]:
    """Matches as a file manager shows them: 2 before 10, any letter case, nothing hidden."""
    names = {path: path.relative_to(root).as_posix() for path in root.glob(pattern)}
    return sorted(
        (path for path, name in names.items() if not re.search(r"(^|/)(\.|__MACOSX)", name)),
        key=lambda path: (natural_key(names[path]), names[path]),
    )


def natural_key(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
