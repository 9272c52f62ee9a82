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
from nesybench.results.rows import CIRCUMSTANCES, ROUNDING, Row, grouped, has_collapsed, rows_of

__all__ = [
    "ACCURACIES",
    "CIRCUMSTANCES",
    "COLUMNS",
    "FORMAT_VERSION",
    "JOURNAL_FILE",
    "RESULTS_FILE",
    "ROUNDING",
    "STATUSES",
    "TIMES",
    "Paths",
    "Row",
    "find_results",
    "grouped",
    "has_collapsed",
    "read_results",
    "rows_of",
    "write_results",
]
