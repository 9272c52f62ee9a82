"""Image sets that need no download: scikit-learn's digits, and glyphs that are drawn here."""

from importlib.metadata import distribution

import numpy as np
from numpy.typing import NDArray

from nesybench.tasks.hashing import random_stream
from nesybench.tasks.images import ImageSet

_ART = """
#...# ..#.. ##### ..#.. ##### #.... #.#.# ##### ....# ##.##
.#.#. ..#.. #...# .#.#. ..... #.... #.#.# ...#. ...## ##.##
..#.. ##### #...# #...# ##### #.... #.#.# ..#.. ..### .....
.#.#. ..#.. #...# .#.#. ..... #.... #.#.# .#... .#### ##.##
#...# ..#.. ##### ..#.. ##### ##### #.#.# ##### ##### ##.##
"""
_GLYPHS = np.array(
    [[[dot == "#" for dot in row] for row in line.split()] for line in _ART.strip().splitlines()]
).swapaxes(0, 1)
_SIDE, _CELL = 5, 8
_SCENE = (2, 3)  # cells down and across, one for each fact


def digits() -> ImageSet:
    """The 1,797 handwritten 8x8 digits of Alpaydin and Kaynak (UCI), bundled with scikit-learn."""
    # Reading its file takes 10 ms, and importing scikit-learn a second in every worker.
    file = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(file), delimiter=",")
    return ImageSet(table[:, :-1].reshape(-1, 8, 8) / 16, table[:, -1])


def glyphs() -> ImageSet:
    """Ten classes of one noisy, jittered glyph, 8x8 like the digits."""
    rng = random_stream(1)
    classes = np.arange(5000) // 500
    return ImageSet(_draw(_GLYPHS[classes], rng), classes)


def scenes() -> ImageSet:
    """Every subset of six facts, each shown as its own glyph in its own cell of a 16x24 image.

    The cell of a fact that doesn't hold gets as much ink, scattered, so brightness tells nothing.
    """
    rng = random_stream(2)
    down, across = _SCENE
    count = down * across
    facts = (np.arange(200 << count)[:, None] // 200 >> np.arange(count)) % 2 == 1
    shapes = np.broadcast_to(_GLYPHS[:count].reshape(count, -1), (*facts.shape, _SIDE**2))
    scattered = np.take_along_axis(shapes, rng.random(shapes.shape).argsort(kind="stable"), -1)
    cells = _draw(np.where(facts[..., None], shapes, scattered).reshape(-1, _SIDE, _SIDE), rng)
    grid = cells.reshape(-1, down, across, _CELL, _CELL).swapaxes(2, 3)
    return ImageSet(grid.reshape(-1, down * _CELL, across * _CELL), facts)


def _draw(shapes: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Puts each shape in a cell, at a random offset and brightness, over noise."""
    count = len(shapes)
    top, left = (rng.random((2, count, 1, 1)) * 3).astype(int)
    ink = 110 + 50 * rng.random((count, 1, 1))
    cells = 95 * rng.random((count, _CELL, _CELL))
    steps = np.arange(_SIDE)
    cells[np.arange(count)[:, None, None], top + steps[:, None], left + steps] += ink * shapes
    return cells.astype(np.uint8)
