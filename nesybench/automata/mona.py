"""LTLf to a minimal DFA through ltlf2dfa and MONA.

ltlf2dfa only writes the program. Its own runner shares one file between all processes, and its
parser reads a different syntax from ours.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ltlf2dfa import ltlf
from ltlf2dfa.base import MonaProgram
from ltlf2dfa.helpers import new_var

from nesybench import logic
from nesybench.automata.automaton import Automaton
from nesybench.automata.budget import MAX_NODES, MAX_STATES, TOO_LARGE, Budget, deep_recursion
from nesybench.automata.construct import renumber
from nesybench.errors import Unsupported

CPU_SECONDS = 1
MEMORY_KIB = 512 * 1024
COMMAND = (
    f"ulimit -c 0; ulimit -t {CPU_SECONDS}; ulimit -v {MEMORY_KIB}; exec mona -u -xw f.mona > f.dfa"
)


def translate(formula: logic.Formula, atoms: tuple[str, ...]) -> Automaton | None:
    """None when MONA gives up, for want of time or memory."""
    used = set(logic.atoms_of(formula))
    names = {atom: f"p{index}" for index, atom in enumerate(atoms) if atom in used}
    with deep_recursion():
        program = MonaProgram(_convert(formula, names))
        # MONA tests variables in the order in which they are declared.
        program.vars = [name.upper() for name in names.values()]
        _comment, _, text = program.mona_program().partition("\n")
    with tempfile.TemporaryDirectory(prefix="nesybench-") as folder:
        Path(folder, "f.mona").write_text(text)
        if subprocess.run(COMMAND, shell=True, cwd=folder, capture_output=True).returncode != 0:
            return None
        with Path(folder, "f.dfa").open() as lines, deep_recursion():
            return _read(lines, atoms)


def _read(lines: Iterator[str], atoms: tuple[str, ...]) -> Automaton:
    header = {}
    for line in lines:
        key, _, values = line.partition(":")
        if key == "bdd":
            break
        header[key] = values.split()
    states, entries = int(header["states"][0]), int(header["bdd nodes"][0])
    # MONA adds a state before the first instant, and counts a leaf for each state as a node.
    if states > MAX_STATES + 1 or entries > MAX_NODES + states:
        raise Unsupported(TOO_LARGE)

    columns = [int(name.removeprefix("P")) for name in header["variables"]]
    table = [tuple(map(int, next(lines).split())) for _ in range(entries)]
    references = [~low if atom < 0 else index for index, (atom, low, _) in enumerate(table)]
    nodes = tuple(  # nothing refers to the filler that keeps a leaf's place
        (columns[atom], references[low], references[high]) if atom >= 0 else (0, 0, 0)
        for atom, low, high in table
    )
    roots = tuple(references[int(root)] for root in header["behaviour"])
    accepting = tuple(status == "1" for status in header["final"])
    return renumber(Automaton(atoms, accepting, nodes, roots), ~roots[0], Budget())


def _convert(formula: logic.Formula, names: dict[str, str]) -> ltlf.LTLfFormula:
    """The same formula in ltlf2dfa's objects.

    Its encodings of `R`, `G` and `<->` repeat an operand, so that nesting them doubles the program
    at each level. The forms chosen here write each operand once.
    """
    no = ltlf.LTLfNot
    operands = [_convert(child, names) for child in formula.children]
    match formula, operands:
        case logic.Atom(name), _:
            return ltlf.LTLfAtomic(names[name])
        case logic.Constant(value), _:
            return ltlf.LTLfTrue() if value else ltlf.LTLfFalse()
        case logic.Last(), _:
            return ltlf.LTLfLast()
        case logic.And() | logic.Or(), [a]:
            return a
        case logic.And(), _:
            return ltlf.LTLfAnd(operands)
        case logic.Or(), _:
            return ltlf.LTLfOr(operands)
        case logic.Not(), [a]:
            return no(a)
        case logic.Implies(), [a, b]:
            return ltlf.LTLfOr([no(a), b])
        case logic.Iff(), _:
            return _Iff(operands)
        case logic.Next(), [a]:
            return ltlf.LTLfNext(a)
        case logic.WeakNext(), [a]:
            return ltlf.LTLfWeakNext(a)
        case logic.Eventually(), [a]:
            return ltlf.LTLfEventually(a)
        case logic.Always(), [a]:
            return no(ltlf.LTLfEventually(no(a)))
        case logic.Until(), _:
            return ltlf.LTLfUntil(operands)
        case logic.Release(), [a, b]:
            return no(ltlf.LTLfUntil([no(a), no(b)]))
        case logic.WeakUntil(), _:
            return _WeakUntil(operands)
        case logic.StrongRelease(), [a, b]:
            return no(_WeakUntil([no(a), no(b)]))
    raise TypeError(f"not a formula: {formula!r}")


class _Iff(ltlf.LTLfEquivalence):  # type: ignore[misc]
    def to_mona(self, v: str = "0") -> str:
        a, b = self.formulas
        return f"({a.to_mona(v)} <=> {b.to_mona(v)})"


class _WeakUntil(ltlf.LTLfUntil):  # type: ignore[misc]
    """At each instant from now on, either `a` holds or `b` has held by then."""

    def to_mona(self, v: str = "0") -> str:
        a, b = self.formulas
        each = new_var(v)
        some = new_var(each)
        released = f"ex1 {some}: {some} in $ & {v}<={some} & {some}<={each} & {b.to_mona(some)}"
        return f"(all1 {each}: {each} in $ & {v}<={each} => ({a.to_mona(each)} | ({released})))"
