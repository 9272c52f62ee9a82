"""CSV files: read as people save them, and written so that a spreadsheet keeps text as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from nesybench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2**30
HEADER_WITHIN_LINES = 50
SEPARATORS = ",;\t|"

# A spreadsheet runs a cell that starts with one of these. Counting apostrophes that are already
# there makes the guard reversible.
_FORMULA = re.compile(r"[\s']*[=+\-@]")


def read_table(
    path: str | Path, required: Sequence[str], optional: Sequence[str] = ()
) -> pd.DataFrame:
    """Read a UTF-8 CSV file into stripped text cells, indexed by line number.

    The header is the first line that names every `required` column, under any of `SEPARATORS`.
    Blank rows and repeated headers are skipped. Headings match whatever their letter case and
    spacing: `required` and `optional` ones come back spelled as given, others in `snake_case`.
    """
    import pandas as pd

    lines = _read_lines(Path(path))
    separator, start, headings = _find_header(path, lines, required)
    spelling = {_plain(name): name for name in (*optional, *required)}
    named = {at: spelling.get(name, name) for at, name in enumerate(headings) if name}
    for name, count in Counter(named.values()).items():
        if count > 1:
            raise InputError(f"{path}, line {start + 1}: {count} columns are called {name!r}")

    rows = {}
    first = next(iter(named))
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 2
    try:
        for record in reader:
            cells = [cell.strip() for cell in record] + [""] * (len(headings) - len(record))
            if any(cells[len(headings) :]):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {len(headings)} headings; "
                    f"put quotes around any cell that contains {separator!r}"
                )
            repeats_header = _plain(cells[first]) == headings[first] and all(
                _plain(cells[at]) == headings[at] for at in named
            )
            if any(cells) and not repeats_header:
                rows[line] = [_unguard(cells[at]) for at in named]
            line = start + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotes") from error
    index = pd.Index(list(rows), name="line", dtype=int)
    return pd.DataFrame(list(rows.values()), index=index, columns=list(named.values()), dtype=str)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """The rows as CSV text that `read_table` reads back. Absent values become empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    text = str(value)
    return _SPELLING.get(text, text)


# By text, so that the truth values and missing values of NumPy and pandas count too.
_SPELLING = {"None": "", "nan": "", "<NA>": "", "True": "true", "False": "false"}


def _unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _plain(heading: str) -> str:
    return "_".join(heading.replace("\ufeff", "").replace("-", " ").lower().split())


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB; split it")
        with path.open(encoding="utf-8-sig") as file:
            return file.readlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _find_header(
    path: str | Path, lines: list[str], required: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The separator, the header's position and its headings."""
    fewest = list(required)
    for at, line in enumerate(islice(lines, HEADER_WITHIN_LINES)):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])
            headings = [_plain(cell) for cell in cells]
            absent = [name for name in required if _plain(name) not in headings]
            if not absent and any(headings):
                return separator, at, headings
            fewest = min(fewest, absent, key=len)
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty")
    raise InputError(
        f"{path} has no column {', '.join(map(repr, fewest))}; "
        f"its header must name {', '.join(required)}"
    )
