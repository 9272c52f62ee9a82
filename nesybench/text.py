"""Names and messages, as people type and read them."""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from nesybench.errors import unknown

if TYPE_CHECKING:
    from rich.console import Console


def make_console(quiet: bool = False, stderr: bool = False) -> Console:
    """A console that prints users' text as it is."""
    from rich.console import Console

    return Console(
        stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def printable(text: str) -> str:
    """Without control characters, which would move a cursor and which XML can't hold."""
    return "".join(character if character.isprintable() else " " for character in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def split_names(text: str) -> list[str]:
    """The names in "a, b". Text that has none stands for itself, to be refused by name."""
    return [name.strip() for name in text.split(",") if name.strip()] or [text]


def fits(name: str, pattern: str) -> bool:
    """Whether a name matches a shell pattern. A module's options may be left out of the pattern."""
    return name == pattern or fnmatchcase(name.partition("(")[0], pattern)


def matching(kind: str, patterns: Iterable[str], names: Collection[str]) -> set[str]:
    """The names that fit any of the patterns, each of which must fit one."""
    chosen: set[str] = set()
    for pattern in patterns:
        if not (found := {name for name in names if fits(name, pattern)}):
            raise unknown(kind, pattern, sorted(names, key=natural_key))
        chosen |= found
    return chosen


def natural_key(name: str) -> tuple[list[str | Decimal], str]:
    """Sorts as a file manager does: 2 before 10, in any letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], name
