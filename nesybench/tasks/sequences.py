"""Labelled sequences, as indices into image pools."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError

MAX_IMAGES = 200_000_000


@dataclass(frozen=True, eq=False)
class Sequences:
    """N sequences padded with zeros to T instants.

    `images` (N, T, streams) indexes each stream's pool. `classes` has the same shape, and is None
    where they aren't known; for a sigmoid stream it is a bit mask, with bit k for fact k.
    """

    images: NDArray[np.int32]
    classes: NDArray[np.int32] | None
    lengths: NDArray[np.int64]
    labels: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> Sequences:
        classes = None if self.classes is None else self.classes[rows]
        return Sequences(self.images[rows], classes, self.lengths[rows], self.labels[rows])

    @property
    def arrays(self) -> tuple[NDArray[np.generic] | None, ...]:
        return self.images, self.classes, self.lengths, self.labels

    @property
    def real(self) -> NDArray[np.bool_]:
        """(N, T): which instants are not padding."""
        return np.arange(self.images.shape[1]) < self.lengths[:, None]


def check_size(sequences: int, longest: int, streams: int) -> None:
    if sequences * longest * streams > MAX_IMAGES:
        raise InputError(
            f"{sequences:,} sequences of {longest:,} instants on {streams} streams are past the "
            f"limit of {MAX_IMAGES:,} images"
        )
