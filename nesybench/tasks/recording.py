"""Recorded sequences with their image files, and how they are split for testing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nesybench.errors import InputError
from nesybench.tasks.files import decode
from nesybench.tasks.hashing import digest, digest_files, stamps_of
from nesybench.tasks.images import ImageSet, Pool
from nesybench.tasks.sequences import Sequences

_SHARE = 'or allow it with test_images = "shared"'


@dataclass(frozen=True, eq=False)
class Recording:
    """`test` marks the test sequences if the user chose them, and `pools` names each stream's."""

    names: tuple[str, ...]
    sequences: Sequences
    test: NDArray[np.bool_] | None
    pools: tuple[str, ...]
    files: dict[str, tuple[Path, ...]]
    ignored: tuple[str, ...]
    """The CSV's other columns."""

    @property
    def hash(self) -> str:
        """Covers the sequences and the images' bytes, and not how the CSV was saved."""
        contents = [digest_files(stamps_of(files)) for files in self.files.values()]
        return digest(*self.sequences.arrays, self.test, contents)

    def split(
        self,
        sequences: Sequences,
        disjoint: bool,
        rng: np.random.Generator,
        test: NDArray[np.bool_] | None = None,
    ) -> tuple[Sequences, Sequences]:
        """Training and test sequences: as `test` marks them, or else a random fifth for testing."""
        groups = self._linked(sequences) if disjoint else np.arange(len(sequences))
        if test is None:
            test = _a_fifth(groups, rng)
        elif test.all() or not test.any():
            raise InputError("the split column must have both train and test sequences")
        elif np.intersect1d(groups[test], groups[~test]).size:
            raise InputError(f"test sequences reuse training images; give them their own, {_SHARE}")
        return sequences[~test], sequences[test]

    def pool(self, name: str, size: int | None, train: Sequences, test: Sequences) -> Pool:
        stamps = stamps_of(self.files[name])
        everything, columns = self.sequences, np.array(self.pools) == name
        classes = None
        if everything.classes is not None:
            classes = np.empty(len(stamps), np.int64)
            shown = everything.real[..., None] & columns
            classes[everything.images[shown]] = everything.classes[shown]
        seen, tested = (part.images[part.real][:, columns] for part in (train, test))
        # Only training images may set the normalisation.
        is_test = np.bincount(seen.ravel(), minlength=len(stamps)) == 0
        source = ImageSet(
            decode(stamps, size), classes, is_test=is_test, identity=digest_files(stamps)
        )
        unseen = np.setdiff1d(tested, seen).astype(np.int64)
        return Pool(source, size, unseen[:0] if classes is None else unseen)

    def _linked(self, sequences: Sequences) -> NDArray[np.int64]:
        """Numbers the sequences so that any two with an image in common get the same number."""
        from scipy.sparse import coo_array, csgraph

        count = len(sequences)
        ends = count + np.cumsum([0, *map(len, self.files.values())])
        firsts = dict(zip(self.files, ends, strict=False))
        images = (sequences.images[sequences.real] + [firsts[pool] for pool in self.pools]).ravel()
        owners = np.repeat(np.arange(count), sequences.lengths * len(self.pools))
        graph = coo_array((np.ones(len(images)), (owners, images)), shape=(ends[-1], ends[-1]))
        return csgraph.connected_components(graph, directed=False)[1][:count].astype(np.int64)


def _a_fifth(groups: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Marks whole groups in random order, until a fifth of the sequences is marked."""
    sizes = np.bincount(groups)
    chosen = np.zeros(len(sizes), bool)
    wanted = len(groups) - len(groups) * 4 // 5
    marked = 0
    for group in rng.random(len(sizes)).argsort(kind="stable"):
        if marked < wanted and marked + sizes[group] <= len(groups) / 2:
            chosen[group] = True
            marked += sizes[group]
    if marked < wanted / 2:
        raise InputError(
            "too many sequences have images in common for a test split with images of its own; "
            f"record separate ones, {_SHARE}"
        )
    return chosen[groups]
