"""Building automata from others: exploration, products and minimisation."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from nesybench.automata.automaton import Automaton
from nesybench.automata.budget import MAX_STATES, TOO_LARGE, Budget
from nesybench.automata.diagram import LEAF, Diagram, top
from nesybench.errors import Unsupported

# An automaton on its way to being minimised may be this large.
MAX_INTERMEDIATE_STATES = 4 * MAX_STATES


def explore[K: Hashable](
    atoms: tuple[str, ...],
    initial: K,
    leave: Callable[[K], K],
    split: Callable[[K], tuple[int, K, K]],
    accepts: Callable[[K], bool],
    budget: Budget,
) -> Automaton:
    """The automaton that is reachable from the state `initial`.

    States and nodes go by any keys. `leave` gives a state's root, and `split` a node's atom and
    children, or `LEAF` for a key that is a state. States are numbered breadth first, taking an
    atom false before true, so two automata that differ only in their keys come out identical.
    """
    walk = _Walk(split, Diagram(budget), states=[initial], references={initial: ~0})
    roots = tuple(walk.visit(leave(state)) for state in walk.states)  # each visit may add states
    return Automaton(atoms, tuple(map(accepts, walk.states)), tuple(walk.diagram.nodes), roots)


@dataclass(frozen=True)
class _Walk[K: Hashable]:
    split: Callable[[K], tuple[int, K, K]]
    diagram: Diagram
    states: list[K]
    references: dict[K, int]

    def visit(self, key: K) -> int:
        if (reference := self.references.get(key)) is None:
            atom, low, high = self.split(key)
            if atom != LEAF:
                reference = self.diagram.node(atom, self.visit(low), self.visit(high))
            elif len(self.states) < MAX_INTERMEDIATE_STATES:
                reference = ~len(self.states)
                self.states.append(key)
            else:
                raise Unsupported(TOO_LARGE)
            self.references[key] = reference
        return reference


def renumber(automaton: Automaton, initial: int, budget: Budget) -> Automaton:
    """The part that is reachable from the state `initial`, numbered in the canonical way."""
    return explore(
        automaton.atoms,
        ~initial,
        leave=lambda state: automaton.roots[~state],
        split=lambda reference: top(automaton.nodes, reference),
        accepts=lambda state: automaton.accepting[~state],
        budget=budget,
    )


def complement(automaton: Automaton) -> Automaton:
    return replace(automaton, accepting=tuple(not accepts for accepts in automaton.accepting))


def product(
    connective: Callable[[bool, bool], bool], a: Automaton, b: Automaton, budget: Budget
) -> Automaton:
    """The minimal automaton that runs both, and accepts by `connective` of their verdicts."""

    def split(pair: tuple[int, int]) -> tuple[int, tuple[int, int], tuple[int, int]]:
        left, right = pair
        left_atom, left_low, left_high = top(a.nodes, left)
        right_atom, right_low, right_high = top(b.nodes, right)
        if left_atom < right_atom:
            return left_atom, (left_low, right), (left_high, right)
        if right_atom < left_atom:
            return right_atom, (left, right_low), (left, right_high)
        return left_atom, (left_low, right_low), (left_high, right_high)

    both = explore(
        a.atoms,
        (~0, ~0),
        leave=lambda pair: (a.roots[~pair[0]], b.roots[~pair[1]]),
        split=split,
        accepts=lambda pair: connective(a.accepting[~pair[0]], b.accepting[~pair[1]]),
        budget=budget,
    )
    return minimise(both, budget)


def minimise(automaton: Automaton, budget: Budget) -> Automaton:
    """Moore's refinement, on the diagram.

    With every leaf replaced by its block, two states act alike just when their roots coincide.
    """
    blocks = _numbered(list(automaton.accepting))
    while True:
        # Rounds are charged lightly: they take no lasting memory, and `X X X ...` needs one per X.
        budget.spend((len(automaton.nodes) + len(blocks)) // 8)
        merged = Diagram(Budget())
        # The leaves lie at the far end in reverse, where negative references index them.
        moved = [0] * len(automaton.nodes) + [~block for block in reversed(blocks)]
        for index, (atom, low, high) in enumerate(automaton.nodes):
            moved[index] = merged.node(atom, moved[low], moved[high])
        roots = [moved[root] for root in automaton.roots]
        finer = _numbered(list(zip(blocks, roots, strict=True)))
        if finer == blocks:
            break
        blocks = finer
        if blocks[-1] == len(blocks) - 1:
            return automaton  # every state is alone in its block

    members = {block: state for state, block in enumerate(blocks)}.values()
    quotient = Automaton(
        automaton.atoms,
        tuple(automaton.accepting[state] for state in members),
        tuple(merged.nodes),
        tuple(roots[state] for state in members),
    )
    return renumber(quotient, 0, budget)


def _numbered[K: Hashable](keys: list[K]) -> list[int]:
    """Equal keys get equal numbers, counted in order of first appearance."""
    numbers: dict[K, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]
