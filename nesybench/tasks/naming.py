"""Whether a stream's atoms name its image set's classes in their order."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nesybench.errors import InputError

if TYPE_CHECKING:
    from nesybench.tasks.task import Stream


def check_order(stream: Stream, names: Sequence[str]) -> None:
    """Refuse an atom that fits another class's name better than its own, or that class's atom.

    With folders "Green Light" and "Red Light", the atoms red, green would swap their meanings.
    """
    if len(names) < stream.classes:
        return
    classes = [_words(name) for name in names]
    common = set.intersection(*classes)
    atoms = [_words(atom) | _words(atom.removeprefix(stream.name)) for atom in stream.atoms]

    def fit(atom: int, place: int) -> float:
        if atom >= len(atoms):
            return 0
        if _letters(names[place]) == _letters(stream.atoms[atom]):
            return 2
        ours, theirs = atoms[atom] - common, classes[place] - common
        return len(ours & theirs) / max(len(ours | theirs), 1)

    for atom in range(len(atoms)):
        place = max(range(len(names)), key=lambda place: fit(atom, place))
        if fit(atom, place) > max(fit(atom, atom), fit(place, place)):
            raise InputError(
                f"stream {stream.name!r}: {stream.images!r} has its classes in the order "
                f"{', '.join(names)}, so {stream.atoms[atom]!r} would mean {names[atom]!r} and "
                f"not {names[place]!r}; give the stream `atoms` in that order"
            )


def _words(name: str) -> set[str]:
    """Without letter case, a plural's s or a number's leading zeros."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return {
        word.lstrip("0") if word.isdigit() else word.removesuffix("s") or word for word in words
    }


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
