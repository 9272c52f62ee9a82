"""An automaton edge by edge, each with the condition on which it is taken."""

from dataclasses import dataclass

from nesybench.automata.automaton import Automaton
from nesybench.automata.budget import Budget, remembered
from nesybench.automata.diagram import FALSE, TRUE, Diagram, Node
from nesybench.errors import Unsupported

MAX_EDGES = 20_000
MAX_GUARD_STEPS = 500_000


@dataclass(frozen=True)
class Guards:
    """Every edge's guard as a Boolean function, in one diagram whose leaves are FALSE and TRUE."""

    nodes: tuple[Node, ...]
    edges: dict[tuple[int, int], int]
    """The reference of each `(source, target)`, in order."""


def guard_budget() -> Budget:
    reason = (
        f"the formula's automaton is past the size budget of {MAX_EDGES:,} edges, "
        "or its guards are too long to write out"
    )
    return Budget(MAX_GUARD_STEPS, reason)


@remembered
def guard_diagram(automaton: Automaton, /) -> Guards:
    """Splits the transitions by target. Raises `Unsupported` if there are too many edges."""
    budget = guard_budget()
    diagram = Diagram(budget)
    # For each reference, the states that it can lead to and the condition for each.
    leads = {~state: {state: TRUE} for state in automaton.states}
    for index, (atom, low, high) in enumerate(automaton.nodes):
        if_false, if_true = leads[low], leads[high]
        leads[index] = {
            target: diagram.node(atom, if_false.get(target, FALSE), if_true.get(target, FALSE))
            for target in sorted(if_false | if_true)
        }
    if sum(len(leads[root]) for root in automaton.roots) > MAX_EDGES:
        raise Unsupported(budget.reason)
    edges = {
        (source, target): guard
        for source, root in enumerate(automaton.roots)
        for target, guard in leads[root].items()
    }
    return Guards(tuple(diagram.nodes), edges)
