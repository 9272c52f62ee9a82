"""A deterministic automaton whose transitions are one shared decision diagram."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nesybench.automata.diagram import Node

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Automaton:
    """A complete DFA over truth assignments to `atoms`. State 0 is the initial one.

    To leave a state, start at its entry in `roots` and follow `nodes`, each of them
    `(atom index, reference if false, reference if true)`. A reference of 0 or more is a node, and
    a negative one is the next state, `~reference`. Atoms are tested in order, and a node's children
    come before it.
    """

    atoms: tuple[str, ...]
    accepting: tuple[bool, ...]
    nodes: tuple[Node, ...] = field(repr=False)
    roots: tuple[int, ...] = field(repr=False)

    @property
    def states(self) -> range:
        return range(len(self.roots))

    def step(self, state: int, letter: Sequence[bool]) -> int:
        """The state after an instant at which each atom has the truth value in `letter`."""
        reference = self.roots[state]
        while reference >= 0:
            atom, low, high = self.nodes[reference]
            reference = high if letter[atom] else low
        return ~reference

    def accepts(self, trace: Iterable[Sequence[bool]]) -> bool:
        state = 0
        for letter in trace:
            state = self.step(state, letter)
        return self.accepting[state]

    def live_states(self) -> list[int]:
        """The states from which some trace is accepted, in order."""
        import networkx as nx

        # Paths go through the diagram's nodes, since a million edges may share a few thousand.
        graph: nx.DiGraph[int | str] = nx.DiGraph()
        graph.add_node("accept")
        graph.add_edges_from((~state, "accept") for state in self.states if self.accepting[state])
        graph.add_edges_from((~state, root) for state, root in enumerate(self.roots))
        for index, (_, low, high) in enumerate(self.nodes):
            graph.add_edges_from([(index, low), (index, high)])
        live = nx.ancestors(graph, "accept")
        return [state for state in self.states if ~state in live]
