"""From the text of a cell to its value, in whichever locale a spreadsheet saved it."""

import re
from collections.abc import Iterable
from decimal import Decimal

from nesybench.results.columns import Kind

_EMPTY = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_TRUE = {"true", "1", "yes", "y", "t", "wahr", "vrai", "vero", "verdadero", "verdadeiro"}
_FALSE = {"false", "0", "no", "n", "f", "falsch", "faux", "falso"}

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_SPACED = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(\D|$))")
# Digits grouped in thousands by one mark, then perhaps decimals after the other.
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that these numbers use, beyond doubt, before their decimals."""
    marks = set()
    for cell in cells:
        if not _GROUPED.fullmatch(cell):
            marks.update(re.findall(r"[.,]", cell)[-1:])
    return marks


def parse_cell(cell: str, kind: Kind, marks: set[str]) -> float | int | bool | None:
    """The value of a cell that is not text. A ValueError completes the sentence "'cell' ..."."""
    cell = cell.lower()
    if cell in _EMPTY:
        return None
    if kind == "flag":
        if cell not in _TRUE and cell not in _FALSE:
            raise ValueError("is neither true nor false")
        return cell in _TRUE
    if kind == "fraction" and cell.endswith("%"):
        number = _number(cell[:-1].strip(), None) / 100
    else:
        number = _number(cell, None if kind == "fraction" else marks)
    if number < 0:
        raise ValueError("is negative")
    if number >= 2**63:
        raise ValueError("is too large")
    if kind == "fraction" and number > 1:
        raise ValueError("is above 1; write an accuracy as a fraction, or with a % sign")
    if kind != "integer":
        return float(number)
    if number != int(number):
        raise ValueError("is not a whole number")
    return int(number)


def _number(cell: str, marks: set[str] | None) -> Decimal:
    """`marks` are the file's decimal marks, or None for a number too small to have thousands."""
    cell = _SPACED.sub("", cell)
    if marks is not None and (grouped := _GROUPED.fullmatch(cell)):
        either_way = _EITHER_WAY.fullmatch(cell)
        if either_way and len(marks) != 1:
            raise ValueError(
                f"could be {cell.replace(',', '.')} or {cell.replace(grouped[1], '')}; "
                "save the file with one decimal mark and no thousands separator"
            )
        if not either_way or grouped[1] not in marks:
            cell = cell.replace(grouped[1], "")
    cell = cell.replace(",", ".")
    if not _NUMBER.fullmatch(cell):
        raise ValueError("is not a number")
    return Decimal(cell)
