"""What one finished run leaves behind."""

import json
from dataclasses import dataclass, field, replace

from nesybench.results import Row
from nesybench.text import printable

type Key = tuple[str, str, int]

_REASON_LIMIT = 500


@dataclass(frozen=True)
class Record:
    """A row of results.csv, and all that is stored beside it.

    Runs that differ in nothing but the seed share a `cell`. The `fingerprint` covers whatever
    could change under the cell's names: the task's meaning, its images and the plugins' code.
    """

    row: Row
    cell: str
    fingerprint: str
    seconds: float = 0.0
    curves: dict[str, list[float | None]] = field(default_factory=dict)
    confusion: dict[str, list[list[int]]] = field(default_factory=dict)
    traceback: str = ""
    weights_file: str = ""
    weights: bytes | None = None

    @classmethod
    def from_line(cls, line: bytes) -> Record | None:
        """A line of the journal, or None if it is damaged."""
        try:
            record = cls(**json.loads(line))
            hash((record.key, record.status))
        except ValueError, TypeError, KeyError:
            return None
        return record

    def to_line(self) -> bytes:
        fields = {k: v for k, v in vars(self).items() if v and k not in ("weights", "traceback")}
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    @property
    def status(self) -> str:
        return str(self.row["status"])

    @property
    def key(self) -> Key:
        return self.cell, self.fingerprint, self.row["seed"]

    def with_columns(self, **columns: object) -> Record:
        return replace(self, row=self.row | columns)

    def stopped(self, status: str, reason: str) -> Record:
        """This record as `failed` or `unsupported`, with a reason that fits a table's cell."""
        reason = " ".join(printable(reason).split())
        if len(reason) > _REASON_LIMIT:
            reason = reason[:_REASON_LIMIT] + "..."
        return self.with_columns(status=status, reason=reason)
