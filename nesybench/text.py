"""Names and messages, as people type and read them."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING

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


def natural_key(name: str) -> tuple[list[str | Decimal], str]:
    """Sorts as a file manager does: 2 before 10, in any letter case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], name
