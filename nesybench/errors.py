"""The two ways in which nesybench refuses work."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 30
_MOST_SUGGESTED = 4


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause."""


class Unsupported(Exception):
    """A module can't take this specification. A suite records the reason and goes on."""


def unknown(kind: str, name: str, choices: Iterable[str], otherwise: str = "") -> InputError:
    """The error for a name that isn't among `choices`, with the nearest one if any is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    family = [folded for folded in by_folded if folded.startswith(f"{name.casefold()}-")]
    if near := family[:_MOST_SUGGESTED] or get_close_matches(name.casefold(), by_folded, n=1):
        meant = " or ".join(repr(by_folded[folded]) for folded in near)
        return InputError(f"unknown {kind} {name!r}; did you mean {meant}?")
    names = list(by_folded.values())
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
    return InputError(f"unknown {kind} {name!r}; choose from: {listed or '(none)'}{otherwise}")
