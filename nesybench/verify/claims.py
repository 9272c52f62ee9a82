"""A row of a results file as a claim, with what each check made of it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from nesybench.errors import InputError
from nesybench.results import ROUNDING, Paths, Row, read_results, rows_of
from nesybench.runs.record import Record
from nesybench.tasks import Task

type Outcome = Literal["passed", "close", "failed", "apart", "skipped"]
"""`close` and `apart` are for a replay elsewhere: within the tolerance, and outside it."""


class Check(StrEnum):
    ROWS = "rows agree"
    STORED = "stored run"
    TASK = "task hash"
    LABELS = "test labels"
    DATA = "data hash"
    REPLAY = "replay"


@dataclass(eq=False)
class Claim:
    """`row` has None in each empty cell. A check that doesn't apply to it leaves no finding."""

    row: Row
    task: Task | None = None
    stored: Record | None = None
    has_images: bool = False
    findings: dict[Check, tuple[Outcome, str]] = field(default_factory=dict)

    def __str__(self) -> str:
        row = self.row
        settings = f" ({row['settings']})" if row["settings"] else ""
        return f"{row['suite']}/{row['task']}{settings} {row['module']} seed {row['seed']}"

    @property
    def place(self) -> str:
        return f"{self.row['source']}, line {self.row['line']}"

    @property
    def finished(self) -> bool:
        return bool(self.row["status"] == "ok")

    def cells(self, *columns: str) -> tuple[Any, ...]:
        return tuple(self.row[column] for column in columns)

    def outcome(self, check: Check) -> Outcome | None:
        return self.findings[check][0] if check in self.findings else None

    def judge(self, check: Check, faults: Iterable[str]) -> None:
        text = "; ".join(faults)
        self.findings[check] = ("failed" if text else "passed", text)

    def skip(self, reason: str, *checks: Check) -> None:
        self.findings |= dict.fromkeys(checks, ("skipped", reason))


def read_claims(paths: Paths) -> list[Claim]:
    frame = read_results(paths)
    if frame.empty:
        raise InputError("the results have no rows")
    return [
        Claim({name: None if cell == "" else cell for name, cell in row.items()})
        for row in rows_of(frame)
    ]


def differences(
    row: Row, truth: Mapping[str, Any], source: str, tolerance: float = 0.0
) -> list[str]:
    """Where the row departs from `truth`. An empty cell claims nothing."""
    return [
        f"{column} is {_shown(row[column])}, but {_shown(value)} in {source}"
        for column, value in truth.items()
        if row[column] is not None and not same(row[column], value, tolerance)
    ]


def same(first: object, second: object, tolerance: float = 0.0) -> bool:
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=ROUNDING, abs_tol=ROUNDING + tolerance)
    return first == second


def _shown(value: object) -> str:
    return "empty" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
