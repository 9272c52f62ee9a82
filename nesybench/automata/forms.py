"""The one way in which a guard is written, since a fuzzy value depends on it.

Negation stands on atoms only. A guard that can be written with each atom once is written so, and
any other as the Minato-Morreale irredundant sum of products. Operands follow the atoms' order.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from nesybench.automata.automaton import Automaton
from nesybench.automata.budget import deep_recursion, remembered
from nesybench.automata.diagram import FALSE, TRUE, Diagram, top
from nesybench.automata.guards import guard_budget, guard_diagram
from nesybench.errors import InputError, Unsupported
from nesybench.logic import And, Atom, Constant, Formula, Not, Or

type Junction = type[And] | type[Or]
type Cube = tuple[Formula, ...]


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    guard: Formula


@remembered
def edges_of(automaton: Automaton, /) -> tuple[Edge, ...]:
    """The edges by source and target. Raises `Unsupported` if they are too many or too long."""
    guards = guard_diagram(automaton)
    writer = _Writer(automaton.atoms, Diagram(guard_budget()))
    for node in guards.nodes:
        writer.diagram.node(*node)
    try:
        with deep_recursion():
            forms = {guard: writer.write(guard) for guard in dict.fromkeys(guards.edges.values())}
    except InputError:  # a guard outgrew the limits on any formula
        raise Unsupported(writer.diagram.budget.reason) from None
    return tuple(Edge(*ends, forms[guard]) for ends, guard in guards.edges.items())


def _operands(junction: Junction, formula: Formula) -> tuple[Formula, ...]:
    if formula == Constant(junction is And):
        return ()
    return formula.children if isinstance(formula, junction) else (formula,)


def _join(junction: Junction, operands: Iterable[Formula]) -> Formula:
    match tuple(operands):
        case ():
            return Constant(junction is And)
        case (only,):
            return only
        case several:
            return junction(several)


class _Writer:
    def __init__(self, atoms: tuple[str, ...], diagram: Diagram) -> None:
        self.diagram = diagram
        self.literals = [(Not(Atom(name)), Atom(name)) for name in atoms]
        self._factored: dict[int, Formula | None] = {FALSE: Constant(False), TRUE: Constant(True)}
        self._covers: dict[tuple[int, int], tuple[int, list[Cube]]] = {}

    def write(self, guard: int) -> Formula:
        if (form := self.factor(guard)) is None:
            _, cubes = self.cover(guard, guard)
            form = _join(Or, (_join(And, cube) for cube in cubes))
        self.diagram.budget.spend(form.size // 2)
        return form

    def factor(self, guard: int) -> Formula | None:
        """The form that reads each atom once. If a function has one, so have its cofactors."""
        if guard not in self._factored:
            atom, low, high = self.diagram.nodes[guard]
            if_false, if_true = self.factor(low), self.factor(high)
            if if_false is None or if_true is None:
                self._factored[guard] = None
            else:
                self._factored[guard] = self.graft(atom, if_false, if_true)
        return self._factored[guard]

    def graft(self, atom: int, if_false: Formula, if_true: Formula) -> Formula | None:
        """Puts an atom back into its two cofactors, at the one place where they differ.

        The atom comes before all of theirs, so the operand that holds it goes first.
        """
        negative, positive = self.literals[atom]
        junctions: tuple[Junction, ...] = (And, Or)
        for junction in junctions:
            decisive = Constant(junction is Or)
            if if_false == decisive:
                literal = positive if junction is And else negative
                return _join(junction, (literal, *_operands(junction, if_true)))
            if if_true == decisive:
                literal = negative if junction is And else positive
                return _join(junction, (literal, *_operands(junction, if_false)))
        for junction in junctions:
            lows, highs = _operands(junction, if_false), _operands(junction, if_true)
            if common := set(lows).intersection(highs):
                rest = self.graft(
                    atom,
                    _join(junction, (low for low in lows if low not in common)),
                    _join(junction, (high for high in highs if high not in common)),
                )
                if rest is None:
                    return None
                return _join(junction, (rest, *(low for low in lows if low in common)))
        return None

    def cover(self, lower: int, upper: int) -> tuple[int, list[Cube]]:
        """Minato-Morreale: a function between the two bounds, and its irredundant cubes."""
        if lower == FALSE:
            return FALSE, []
        if upper == TRUE:
            return TRUE, [()]
        if (lower, upper) not in self._covers:
            diagram = self.diagram
            atom = min(top(diagram.nodes, lower)[0], top(diagram.nodes, upper)[0])
            lower0, lower1 = diagram.cofactors(lower, atom)
            upper0, upper1 = diagram.cofactors(upper, atom)
            # First the cubes that need the atom false or true, then those that can do without it.
            done0, cubes0 = self.cover(diagram.choose(upper1, FALSE, lower0), upper0)
            done1, cubes1 = self.cover(diagram.choose(upper0, FALSE, lower1), upper1)
            left = diagram.disjoin(
                diagram.choose(done0, FALSE, lower0), diagram.choose(done1, FALSE, lower1)
            )
            done, free = self.cover(left, diagram.conjoin(upper0, upper1))

            negative, positive = self.literals[atom]
            cubes = [(negative, *c) for c in cubes0] + [(positive, *c) for c in cubes1] + free
            diagram.budget.spend(len(cubes) + sum(map(len, cubes)) // 16)
            function = diagram.disjoin(diagram.node(atom, done0, done1), done)
            self._covers[lower, upper] = (function, cubes)
        return self._covers[lower, upper]
