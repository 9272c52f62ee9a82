"""From a formula to its automaton, by whichever translator is at hand."""

import shutil
from collections import Counter
from collections.abc import Sequence

from nesybench.automata import progression
from nesybench.automata.automaton import Automaton
from nesybench.automata.budget import MAX_NODES, MAX_STATES, TOO_LARGE, remembered
from nesybench.automata.light_import import import_formulas
from nesybench.errors import InputError, Unsupported, unknown
from nesybench.logic import Formula, atoms_of, parse

TRANSLATORS = ("mona", "built-in")


def compile_automaton(
    formula: Formula | str, atoms: Sequence[str] | None = None, translator: str | None = None
) -> Automaton:
    """The minimal complete DFA of a formula, built once per process.

    Its diagram tests `atoms` in the order given. The default, their order of first use, usually
    gives the smallest diagram. Both translators give the same result, and by default MONA runs if
    it is installed. Raises `Unsupported` for an automaton past the budget.
    """
    if isinstance(formula, str):
        formula = parse(formula)
    if translator is not None and translator not in TRANSLATORS:
        raise unknown("translator", translator, TRANSLATORS)
    return _compile(formula, tuple(atoms_of(formula) if atoms is None else atoms), translator)


@remembered
def _compile(formula: Formula, atoms: tuple[str, ...], translator: str | None) -> Automaton:
    counts = Counter(atoms)
    for atom in atoms_of(formula):
        if atom not in counts:
            raise unknown("atom", atom, atoms)
        if counts[atom] > 1:
            raise InputError(f"the atom {atom!r} is listed {counts[atom]} times")
    automaton = _translate(formula, atoms, translator)
    if len(automaton.states) > MAX_STATES or len(automaton.nodes) > MAX_NODES:
        raise Unsupported(TOO_LARGE)
    return automaton


def _translate(formula: Formula, atoms: tuple[str, ...], translator: str | None) -> Automaton:
    if translator != "built-in" and shutil.which("mona"):
        import_formulas()
        from nesybench.automata import mona

        if automaton := mona.translate(formula, atoms):
            return automaton
        if translator == "mona":
            raise Unsupported("MONA ran out of time or memory")
        # Whether MONA finishes depends on the machine, so the built-in translator has the last say.
    elif translator == "mona":
        raise InputError("MONA is not installed: it is the Debian package `mona`")
    return progression.translate(formula, atoms)
