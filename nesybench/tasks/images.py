"""Image sets as raw pixels, and the pools that networks read them from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nesybench.errors import InputError
from nesybench.tasks.hashing import digest

if TYPE_CHECKING:
    import torch

MAX_FACTS = 16
MAX_POOL_BYTES = 16 << 30
_CHUNK = 1024  # images converted at a time, so that no second full-size copy exists


class ImageSet:
    """Labelled images with a training split and a test split.

    `images` is (M, H, W) or (M, channels, H, W), and uint8 values are divided by 255. `classes`
    is (M,) class numbers from 0, or (M, facts) of 0 and 1 where several facts can hold in one
    image. Without a test split, a fixed fifth of each class becomes one. `mean` and `std`
    normalise the pixels, and default to those of the training split. `names` names the classes.
    `is_test` marks the test split among `images`, in place of separate arrays.
    `identity` replaces the pixels in the hash, where decoding may differ between machines.
    """

    def __init__(
        self,
        images: ArrayLike,
        classes: ArrayLike | None,
        test_images: ArrayLike | None = None,
        test_classes: ArrayLike | None = None,
        *,
        mean: float | None = None,
        std: float | None = None,
        names: Sequence[str] = (),
        is_test: ArrayLike | None = None,
        identity: str | None = None,
    ) -> None:
        self.pixels = _checked_pixels(images)
        self.classes, self.facts = _checked_classes(classes, len(self.pixels))
        if is_test is not None:
            self.test = np.asarray(is_test)
            if self.test.dtype != bool or self.test.shape != (len(self.pixels),):
                raise InputError(f"is_test must be {len(self.pixels)} truth values")
            if test_images is not None or test_classes is not None:
                raise InputError("give either is_test or test_images")
        elif test_images is None and test_classes is None:
            unlabelled = np.zeros(len(self.pixels), bool)
            self.test = unlabelled if self.classes is None else every_fifth(self.classes)
        else:
            self._append_test_split(test_images, test_classes)
        if std is not None and not std > 0:
            raise InputError(f"std must be positive, not {std}")
        self.names = tuple(names)
        self._mean, self._std, self._identity = mean, std, identity
        self._tensors: dict[int | None, torch.Tensor] = {}

    def _append_test_split(self, images: ArrayLike | None, classes: ArrayLike | None) -> None:
        if images is None or classes is None or self.classes is None:
            raise InputError("a test split needs classes, test_images and test_classes")
        pixels = _checked_pixels(images)
        numbers, facts = _checked_classes(classes, len(pixels))
        if (pixels.shape[1:], pixels.dtype, facts) != (
            self.pixels.shape[1:],
            self.pixels.dtype,
            self.facts,
        ):
            raise InputError("the test split must have the training split's shapes and dtype")
        self.test = np.arange(len(self.pixels) + len(pixels)) >= len(self.pixels)
        self.pixels = np.concatenate([self.pixels, pixels])
        self.classes = np.append(self.classes, np.asarray(numbers))

    @cached_property
    def hash(self) -> str:
        """Identifies the contents: raw pixels, classes and split."""
        return digest(self._identity or self.pixels, self.classes, self.test)

    def tensor(self, size: int | None = None) -> torch.Tensor:
        """All images as float32 (M, channels, H, W), resized to `size` squared and normalised."""
        if size not in self._tensors:
            self._tensors[size] = self._prepare(size)
        return self._tensors[size]

    def _prepare(self, size: int | None) -> torch.Tensor:
        import torch

        count, channels, *own = self.pixels.shape
        shape = [size, size] if size else own
        check_pool_size(count, channels, *shape)
        mean, std = self.normalisation
        prepared = torch.empty(count, channels, *shape, dtype=torch.float32)
        for start in range(0, count, _CHUNK):
            chunk = torch.from_numpy(self.pixels[start : start + _CHUNK].astype(np.float32))
            if shape != own:
                chunk = torch.nn.functional.interpolate(
                    chunk, shape, mode="bilinear", antialias=True
                )
            prepared[start : start + _CHUNK] = chunk.div_(self._top).sub_(mean).div_(std)
        return prepared

    @property
    def _top(self) -> int:
        return 255 if self.pixels.dtype == np.uint8 else 1

    @cached_property
    def normalisation(self) -> tuple[float, float]:
        """The mean and the deviation of the pixels, once uint8 ones are divided by 255."""
        if self._mean is not None and self._std is not None:
            return self._mean, self._std
        training = self.pixels[~self.test]
        mean = float(training.mean(dtype=np.float64))
        squares = sum(
            np.square(training[start : start + _CHUNK] - np.float64(mean)).sum()
            for start in range(0, len(training), _CHUNK)
        )
        std = float(np.sqrt(squares / training.size)) / self._top or 1.0
        return mean / self._top if self._mean is None else self._mean, self._std or std


@dataclass(frozen=True, eq=False)
class Pool:
    """The images that one network reads. `unseen` indexes those that are kept from training."""

    source: ImageSet
    size: int | None
    unseen: NDArray[np.int64]

    @property
    def images(self) -> torch.Tensor:
        """(M, channels, H, W) float32: made on first use, then shared by all tasks and seeds."""
        return self.source.tensor(self.size)

    @property
    def classes(self) -> NDArray[np.int64] | None:
        """Each image's class, or its bit mask of facts; None where they aren't known."""
        return self.source.classes


def every_fifth(classes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Marks a fixed fifth of each class, starting at its second member so that two can be split."""
    order = np.argsort(classes, kind="stable")
    ordered = classes[order]
    marked = np.empty(len(classes), bool)
    marked[order] = (np.arange(len(classes)) - np.searchsorted(ordered, ordered)) % 5 == 1
    return marked


def check_pool_size(count: int, channels: int, height: int, width: int) -> None:
    needed = 4 * count * channels * height * width
    if needed > MAX_POOL_BYTES:
        raise InputError(
            f"{count:,} images of {height}x{width} would take {needed >> 30} GiB, past the limit "
            f"of {MAX_POOL_BYTES >> 30} GiB; set a smaller image_size"
        )


def _checked_pixels(images: ArrayLike) -> NDArray[Any]:
    pixels = np.asarray(images)
    if pixels.ndim not in (3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise InputError(
            "images must be numbers of shape (M, H, W) or (M, channels, H, W), "
            f"not {pixels.dtype} of shape {pixels.shape}"
        )
    if pixels.ndim == 3:
        pixels = pixels[:, None]
    elif pixels.shape[1] > 4 and pixels.shape[3] in (1, 3, 4) and pixels.shape[2] > 4:
        raise InputError(
            f"images of shape {pixels.shape} seem to have their channels last; "
            "pass images.transpose(0, 3, 1, 2)"
        )
    if pixels.dtype == np.uint8:
        return pixels
    if not np.isfinite(pixels).all():
        raise InputError("images hold NaN or infinite pixels")
    return pixels.astype(np.float32, copy=False)


def _checked_classes(classes: ArrayLike | None, count: int) -> tuple[NDArray[np.int64] | None, int]:
    """Class numbers and 0, or bit masks and the number of facts."""
    if classes is None:
        return None, 0
    given = np.asarray(classes)
    if given.ndim not in (1, 2) or len(given) != count:
        raise InputError(
            f"classes must have shape ({count},) or ({count}, facts), not {given.shape}"
        )
    if given.dtype.kind not in "biuf" or not ((given >= 0) & (np.floor(given) == given)).all():
        raise InputError("classes must be whole numbers from 0")
    numbers = given.astype(np.int64)
    if given.ndim == 1:
        return numbers, 0
    facts = given.shape[1]
    if not 1 <= facts <= MAX_FACTS or numbers.max() > 1:
        raise InputError(f"facts must be 1 to {MAX_FACTS} columns of 0 and 1")
    return numbers @ (1 << np.arange(facts)), facts
