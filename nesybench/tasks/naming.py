"""Whether a stream's atoms name its image set's classes in their order."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from nesybench.errors import InputError

if TYPE_CHECKING:
    from nesybench.tasks.task import Stream

_NEGATIONS = {"no", "non", "not", "without", "absent", "missing"}


class _Name(NamedTuple):
    letters: str
    negated: bool
    words: set[str]


@lru_cache(maxsize=256)  # every seed's data asks again
def check_order(stream: Stream, names: tuple[str, ...]) -> None:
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

    def read(name: str, words: set[str]) -> _Name:
        letters = "".join(filter(str.isalnum, name.casefold()))
        return _Name(letters, bool(words & _NEGATIONS), words - common - _NEGATIONS)

    folders = [read(name, words) for name, words in zip(names, classes, strict=True)]
    atoms = [read(a, words_of(a) | words_of(a.removeprefix(stream.name))) for a in stream.atoms]

    def fit(atom: int, place: int) -> float:
        return _fit(atoms[atom], folders[place]) if atom < len(atoms) else 0

    for atom in range(len(atoms)):
        place = max(range(len(names)), key=lambda place: fit(atom, place))
        if fit(atom, place) > max(fit(atom, atom), fit(place, place)):
            raise InputError(
                f"stream {stream.name!r}: {stream.images!r} has its classes in the order "
                f"{', '.join(names)}, so {stream.atoms[atom]!r} would mean {names[atom]!r} and "
                f"not {names[place]!r}; give the stream `atoms` in that order, or rename "
                "the atom if that meaning is right"
            )


def _fit(atom: _Name, folder: _Name) -> float:
    if atom.letters == folder.letters:
        return 2
    if atom.negated != folder.negated:
        return 0
    shared = sum(any(_alike(word, other) for other in folder.words) for word in atom.words)
    return shared / max(len(atom.words), len(folder.words), 1)


def _alike(word: str, other: str) -> bool:
    """Equal, or one is the other's stem, as in walk and walking."""
    stem, longer = (word, other) if len(word) <= len(other) else (other, word)
    return word == other or (len(stem) >= 3 and stem.isalpha() and longer.startswith(stem))


def words_of(name: str) -> set[str]:
    """Without letter case, a plural's s or a number's leading zeros."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return {
        word.lstrip("0") if word.isdigit() else word.removesuffix("s") or word for word in words
    }
