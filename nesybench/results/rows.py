"""Rows as plain dictionaries, for those who compare them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

type Row = dict[str, Any]

# A spreadsheet saves fewer digits than it read.
ROUNDING = 1e-6

# Each of these can change the arithmetic. Runs that share them all must agree exactly.
CIRCUMSTANCES = (
    *("machine", "hardware", "versions", "device", "threads"),
    *("backend", "captured", "precision", "module_hash"),
)


def rows_of(results: pd.DataFrame) -> list[Row]:
    """The frame of `read_results`, with None for an absent number."""
    columns = list(results.columns)
    values = results.astype(object).where(results.notna(), None).to_numpy().tolist()
    return [dict(zip(columns, row, strict=True)) for row in values]


def has_collapsed(image_accuracy: float, classes: int | None) -> bool:
    """Whether it is nearer to chance than to a perfect score."""
    return image_accuracy < (1 + (1 / classes if classes else 0)) / 2


def grouped[T, K](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
