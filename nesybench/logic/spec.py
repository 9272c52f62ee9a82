"""A specification: a formula, and what its atoms mean."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from nesybench.errors import InputError, unknown
from nesybench.logic.advice import spaced
from nesybench.logic.crisp import Bools, as_traces, satisfies
from nesybench.logic.formula import Formula, atoms_of
from nesybench.logic.parser import parse

if TYPE_CHECKING:
    from nesybench.logic.predicates import Predicate
    from nesybench.logic.relations import Relations

type Groups = Mapping[str, Sequence[str]] | Iterable[Sequence[str]]


@dataclass(frozen=True, init=False)
class Spec:
    """A formula over named atoms.

    `atoms` gives the columns of a trace; by default, the atoms in order of first use. Of the atoms
    in each of `groups`, exactly one holds at every instant. `predicates` defines further atoms over
    the groups' classes, such as `{"p": "x < y"}`; a group is named by its key, or by the prefix
    that its atoms share. `relations` states interval relations, from which the formula is derived.
    """

    formula: Formula
    class_atoms: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]
    group_names: tuple[str, ...]
    predicates: Mapping[str, Predicate]
    relations: Relations | None

    def __init__(
        self,
        formula: str | Formula | None = None,
        atoms: Iterable[str] | None = None,
        groups: Groups | None = None,
        predicates: Mapping[str, str] | None = None,
        relations: str | None = None,
    ) -> None:
        related = None
        if relations is not None:
            from nesybench.logic.relations import parse_relations

            if formula is not None:
                raise InputError("give a formula or relations, not both")
            related = parse_relations(relations)
            formula = related.formula()
        tree = parse(formula) if isinstance(formula, str) else formula
        if not isinstance(tree, Formula):
            raise InputError(f"a spec needs a formula or relations, not {formula!r}")

        names, members = _named_groups(groups or ())
        predicates = predicates or {}
        used = [name for name in atoms_of(tree) if name not in predicates]
        used += [name for group in members for name in group]
        class_atoms = tuple(dict.fromkeys(used)) if atoms is None else _names(atoms, "atoms")
        _refuse_repeats([*class_atoms, *predicates], "atom {!r} is given twice")
        known = set(class_atoms)
        for name in used:
            if name not in known:
                if meant := spaced(name, {*known, *predicates}):
                    raise InputError(f"unknown atom {name!r}; did you mean {meant!r}?")
                raise unknown("atom", name, [*class_atoms, *predicates])

        defined = {}
        if predicates:
            from nesybench.logic.predicates import parse_predicate

            _refuse_repeats(names, "two groups are called {!r}; give the groups as a mapping")
            sizes = {name: len(group) for name, group in zip(names, members, strict=True)}
            defined = {name: parse_predicate(text, sizes) for name, text in predicates.items()}
        vars(self).update(
            formula=tree,
            class_atoms=class_atoms,
            groups=members,
            group_names=names,
            predicates=defined,
            relations=related,
        )

    def __hash__(self) -> int:
        return hash((self.formula, self.atoms, self.groups))

    @property
    def atoms(self) -> tuple[str, ...]:
        """The columns that a module reads: the class atoms, then the predicates."""
        return (*self.class_atoms, *self.predicates)

    def satisfied(self, traces: ArrayLike, lengths: ArrayLike | None = None) -> Bools:
        """The labels of Boolean traces of shape (B, T, class atoms)."""
        facts = as_traces(traces, len(self.class_atoms))
        if self.predicates:
            classes = {
                name: facts[:, :, [self.class_atoms.index(atom) for atom in group]].argmax(axis=2)
                for name, group in zip(self.group_names, self.groups, strict=True)
            }
            truths = [
                np.broadcast_to(
                    predicate.table[tuple(classes[stream] for stream in predicate.streams)],
                    facts.shape[:2],
                )
                for predicate in self.predicates.values()
            ]
            facts = np.dstack([facts, *truths])
        return satisfies(self.formula, self.atoms, facts, lengths)


def _named_groups(groups: Groups) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]:
    listed = groups.values() if isinstance(groups, Mapping) else groups
    members = tuple(_names(group, "a group") for group in listed)
    for group in members:
        if len(group) < 2:
            raise InputError(f"group {list(group)} needs at least two atoms")
    grouped = [name for group in members for name in group]
    _refuse_repeats(grouped, "atom {!r} appears twice in the groups")
    if isinstance(groups, Mapping):
        return tuple(groups), members
    return tuple(commonprefix(group).rstrip("_") for group in members), members  # noqa: RUF071


def _names(names: Iterable[str], what: str) -> tuple[str, ...]:
    listed = tuple(names)
    if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"{what} must be a list of atom names, not {names!r}")
    return listed


def _refuse_repeats(names: Iterable[str], message: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(message.format(name))
