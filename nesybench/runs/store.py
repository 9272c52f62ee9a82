"""A results folder: the journal runs.jsonl, which only grows, and results.csv derived from it."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from nesybench.errors import InputError
from nesybench.results import JOURNAL_FILE, RESULTS_FILE, write_results
from nesybench.runs.record import Key, Record

# Locks, drafts and tracebacks. Git ignores it, so a results folder can be committed as it is.
_PRIVATE = ".nesybench"
FAILURES_FILE = f"{_PRIVATE}/failures.log"

# Rewriting the table costs more as it grows, so it gets at most this share of the time.
_TABLE_TIME_SHARE = 0.05


class Store:
    """The runs of one folder, which any number of processes may share.

    The table shows, for each cell, the runs with the fingerprint that was stored last. Runs of
    an earlier fingerprint stay in the journal.
    """

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.folder = folder
        self.table = folder / RESULTS_FILE
        self._journal = folder / JOURNAL_FILE
        self._private = folder / _PRIVATE
        self._notify = notify
        self._records: dict[Key, Record] = {}
        self._fingerprints: dict[str, str] = {}
        self._bytes_read = self._lines_read = 0
        self._table_due: float | None = None
        self._next_rewrite = 0.0
        if self.table.exists() and not self._journal.exists():
            raise InputError(
                f"{self.table} has no {JOURNAL_FILE} beside it, so its runs can't be continued "
                "and would be overwritten; choose another output folder"
            )
        if self._journal.exists():
            with self._open():
                pass

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        """The journal, locked and read to its end. The folder is made at its first use."""
        try:
            self._private.mkdir(parents=True, exist_ok=True)
            ignore = self._private / ".gitignore"
            if not (ignore.exists() and ignore.stat().st_size):
                ignore.write_text("*\n")
            with FileLock(self._private / "lock"), self._journal.open("a+b", 0) as journal:
                self._catch_up(journal)
                yield journal
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"can't store results in {self.folder}: {error.strerror}") from error
        except OSError as error:
            raise OSError(
                f"can't write to {self.folder}: {error.strerror}. The runs stored so far are "
                "safe, and the same command continues from them."
            ) from error

    def has_weights(self, record: Record) -> bool:
        return (self.folder / record.weights_file).is_file()

    def find(self, key: Key) -> Record | None:
        return self._records.get(key)

    def is_shown(self, record: Record) -> bool:
        return self._fingerprints[record.cell] == record.fingerprint

    def shown(self) -> list[Record]:
        """The table's runs, in an order that doesn't depend on which finished first."""
        return sorted(filter(self.is_shown, self._records.values()), key=lambda record: record.key)

    def add(self, records: Iterable[Record]) -> None:
        """Store runs durably. After an OSError the journal is as it was."""
        with self._open() as journal:
            lines = b"".join(self._set_aside(record).to_line() for record in records)
            try:
                while lines:
                    lines = lines[journal.write(lines) :]
                os.fsync(journal.fileno())
            except OSError:
                journal.truncate(self._bytes_read)
                raise
            self._catch_up(journal)
        self._table_due = self._next_rewrite

    def update_table_if_due(self) -> None:
        if self._table_due is not None and time.monotonic() >= self._table_due:
            self.update_table()

    def update_table(self) -> None:
        """Bring results.csv up to date, with other processes' runs too."""
        with self._open():
            started = time.monotonic()
            draft = self._private / "draft"
            write_results([record.row for record in self.shown()], draft)
            self._keep_edited_table(_digest(draft))
            draft.replace(self.table)
        self._table_due = None
        self._next_rewrite = started + (time.monotonic() - started) / _TABLE_TIME_SHARE

    def _keep_edited_table(self, next_digest: str) -> None:
        """Set results.csv aside if someone else wrote it. Our own is known by its digest."""
        digests = self._private / "digests"
        digests.touch()
        present = _digest(self.table) if self.table.exists() else next_digest
        if present != next_digest and present not in digests.read_text().split():
            kept = self.table.rename(self.folder / f"edited-{present[:8]}.csv")
            self._notify(f"{self.table} was changed by another program; that copy is now {kept}")
        # Both are noted, since the process may die before the new table is in place.
        with digests.open("r+") as file:
            file.write(f"{present} {next_digest}\n")

    def _set_aside(self, record: Record) -> Record:
        """Write the traceback and the weights to their own files."""
        name = "{task}-{module}-seed{seed}".format_map(record.row)
        if record.traceback:
            with (self.folder / FAILURES_FILE).open("ab") as log:
                log.write(f"{name}\n{record.traceback}\n".encode(errors="backslashreplace"))
        if record.weights is None:
            return record
        # Named after its contents, so that it replaces no other.
        path = f"weights/{file_name(name)}-{hashlib.sha256(record.weights).hexdigest()[:8]}.pt"
        draft = self._private / "draft"
        (self.folder / path).parent.mkdir(exist_ok=True)
        try:
            draft.write_bytes(record.weights)
            draft.replace(self.folder / path)
        finally:
            draft.unlink(missing_ok=True)
        return replace(record, weights=None, weights_file=path)

    def _catch_up(self, journal: BinaryIO) -> None:
        """Read what was appended since the last look, and mend a last line that was cut short."""
        journal.seek(self._bytes_read)
        for line in journal.read().splitlines(keepends=True):
            record = Record.from_line(line)
            if not line.endswith(b"\n"):
                if record is None:
                    journal.truncate(self._bytes_read)
                    break
                self._bytes_read += journal.write(b"\n")
            self._bytes_read += len(line)
            self._lines_read += 1
            if record is not None:
                self._remember(record)
            elif line.strip():
                self._notify(f"{self._journal}, line {self._lines_read} is damaged and was skipped")

    def _remember(self, record: Record) -> None:
        self._fingerprints[record.cell] = record.fingerprint
        earlier = self._records.get(record.key)
        # A second attempt that fails, say on a shorter time limit, doesn't undo a success.
        if earlier is None or earlier.status != "ok" or record.status == "ok":
            self._records[record.key] = record


def file_name(text: str) -> str:
    """A name that stays inside its folder, on any file system."""
    return "".join(c if c.isalnum() or c in "-_." else "_" for c in text).lstrip(".")[:100] or "_"


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
