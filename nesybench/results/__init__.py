"""The results format: one CSV row per run. See docs/results.md."""

from nesybench.results.columns import ACCURACIES, COLUMNS, FORMAT_VERSION, STATUSES, TIMES
from nesybench.results.files import (
    JOURNAL_FILE,
    RESULTS_FILE,
    Paths,
    find_results,
    read_results,
    write_results,
)

__all__ = [
    "ACCURACIES",
    "COLUMNS",
    "FORMAT_VERSION",
    "JOURNAL_FILE",
    "RESULTS_FILE",
    "STATUSES",
    "TIMES",
    "Paths",
    "find_results",
    "read_results",
    "write_results",
]
