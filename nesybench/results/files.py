"""Reading and writing results files."""

import os
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from nesybench.errors import InputError
from nesybench.results.cells import decimal_marks, parse_cell
from nesybench.results.columns import (
    ACCURACIES,
    COLUMNS,
    FORMAT_VERSION,
    KINDS,
    NEVER_EMPTY,
    REQUIRED,
    STATUSES,
    TIMES,
)
from nesybench.tables import csv_text, read_table

if TYPE_CHECKING:
    import pandas as pd

RESULTS_FILE = "results.csv"
JOURNAL_FILE = "runs.jsonl"

type Paths = str | Path | Iterable[str | Path]

_DTYPES = {"integer": "Int64", "fraction": "float64", "seconds": "float64", "flag": "boolean"}


def write_results(rows: Iterable[Mapping[str, object]], path: str | Path) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one whole."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(csv_text(COLUMNS, rows))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def find_results(paths: Paths) -> list[Path]:
    """The files named, and every results.csv under the folders named, each once."""
    found: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not path.exists():
            raise InputError(f"{path} does not exist")
        files = sorted(path.rglob(RESULTS_FILE, case_sensitive=False)) if path.is_dir() else [path]
        if not files:
            raise InputError(f"there is no {RESULTS_FILE} in {path} or below it")
        for file in files:
            found.setdefault(file.resolve(), file)
    if not found:
        raise InputError("no results file was given")
    return list(found.values())


def read_results(paths: Paths) -> pd.DataFrame:
    """Every row of these files and folders, typed and checked.

    The frame has all of `COLUMNS`, then `source` (the file) and `line`. Absent text is "", and
    other absent values are pandas' missing values.
    """
    import pandas as pd

    return pd.concat([_read_file(path) for path in find_results(paths)], ignore_index=True)


def _read_file(path: Path) -> pd.DataFrame:
    import pandas as pd

    table = read_table(path, REQUIRED).reindex(columns=COLUMNS, fill_value="")
    cells = {column: table[column].tolist() for column in COLUMNS}

    def refuse(row: int, column: str, problem: str) -> InputError:
        cell = f" {cells[column][row]!r}" if cells[column][row] else ""
        return InputError(f"{path}, line {table.index[row]}: {column}{cell} {problem}")

    marks = decimal_marks({cell for column in (*ACCURACIES, *TIMES) for cell in cells[column]})
    frame = pd.DataFrame(index=pd.RangeIndex(len(table)))
    # The version comes first: a later format may give the other columns other meanings.
    for column in sorted(COLUMNS, key=lambda name: name != "format_version"):
        if KINDS[column] == "text":
            frame[column] = pd.Series(cells[column], dtype=str)
            continue
        values = {}
        for cell in dict.fromkeys(cells[column]):
            try:
                values[cell] = value = parse_cell(cell, KINDS[column], marks)
                if column == "format_version" and (value or 0) > FORMAT_VERSION:
                    raise ValueError(f"is newer than {FORMAT_VERSION}; upgrade nesybench")
            except ValueError as error:
                raise refuse(cells[column].index(cell), column, str(error)) from error
        typed = [values[cell] for cell in cells[column]]
        frame[column] = pd.Series(typed, dtype=_DTYPES[KINDS[column]])

    for column in ("status", "backend", "device", "precision"):
        frame[column] = frame[column].str.lower()
    # A spreadsheet takes a version for a number: 1 may come back as 1,00, and 0.2 as 0,2.
    for saved, written in ((r"^(\d+)[.,]0+$", r"\1"), (r"^(\d+),(\d+)$", r"\1.\2")):
        frame["module_version"] = frame["module_version"].str.replace(saved, written, regex=True)

    finished = frame["status"] == "ok"
    for column, wrong, problem in (
        *(
            (name, frame[name].isna() | (table[name] == "").to_numpy(bool), "is empty")
            for name in NEVER_EMPTY
        ),
        ("status", ~frame["status"].isin(STATUSES), f"is not one of {', '.join(STATUSES)}"),
        (
            "sequence_accuracy",
            finished & frame["sequence_accuracy"].isna(),
            "is empty in an ok row",
        ),
    ):
        if wrong.any():
            raise refuse(int(wrong.argmax()), column, problem)
    return frame[list(COLUMNS)].assign(source=str(path), line=table.index)
