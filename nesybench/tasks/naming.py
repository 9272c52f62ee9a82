"""Whether a stream's atoms name its image set's classes in their order."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nesybench.errors import InputError

if TYPE_CHECKING:
    from nesybench.tasks.task import Stream

_NEGATIONS = {"no", "non", "not", "without", "absent", "missing"}


def check_order(stream: Stream, names: Sequence[str]) -> None:
    """Refuse an atom that fits another class's name better than its own, or that class's atom.

    With folders "Green Light" and "Red Light", the atoms red, green would swap their meanings.
    """
    if len(names) < stream.classes:
        return
    classes = [words_of(name) for name in names]
    # A word that every class has tells nothing, unless a negation is all that sets them apart.
    common = set.intersection(*classes)
    if any(words & _NEGATIONS for words in classes):
        common = set()
    atoms = [words_of(atom) | words_of(atom.removeprefix(stream.name)) for atom in stream.atoms]

    def fit(atom: int, place: int) -> float:
        if atom >= len(atoms):
            return 0
        if _letters(names[place]) == _letters(stream.atoms[atom]):
            return 2
        if bool(atoms[atom] & _NEGATIONS) != bool(classes[place] & _NEGATIONS):
            return 0
        ours, theirs = (words - common - _NEGATIONS for words in (atoms[atom], classes[place]))
        shared = sum(any(_alike(word, other) for other in theirs) for word in ours)
        return shared / max(len(ours), len(theirs), 1)

    for atom in range(len(atoms)):
        place = max(range(len(names)), key=lambda place: fit(atom, place))
        if fit(atom, place) > max(fit(atom, atom), fit(place, place)):
            raise InputError(
                f"stream {stream.name!r}: {stream.images!r} has its classes in the order "
                f"{', '.join(names)}, so {stream.atoms[atom]!r} would mean {names[atom]!r} and "
                f"not {names[place]!r}; give the stream `atoms` in that order, or rename "
                "the atom if that meaning is right"
            )


def _alike(word: str, other: str) -> bool:
    """Equal, or one is the other's stem, as in walk and walking."""
    stem, longer = sorted((word, other), key=len)
    return word == other or (len(stem) >= 3 and stem.isalpha() and longer.startswith(stem))


def words_of(name: str) -> set[str]:
    """Without letter case, a plural's s or a number's leading zeros."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return {
        word.lstrip("0") if word.isdigit() else word.removesuffix("s") or word for word in words
    }


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
