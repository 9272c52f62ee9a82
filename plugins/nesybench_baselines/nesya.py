"""NeSyA: the exact probability that the DFA accepts, with all atoms independent.

Manginas, Paliouras and De Raedt, "NeSyA: Neurosymbolic Automata", IJCAI 2025.

The automaton's decision diagram is one d-DNNF circuit that all guards share: a guard's weighted
model count is the weight of the paths from its source's root to its target. Sending each state's
probability down those paths therefore multiplies the distribution by the transition matrix.
"""

from nesybench import LogicModule, ScanModule, Spec, hookimpl
from nesybench.automata import compile_automaton, flow
from nesybench.engine import Scan, Wire, minimum, total


class NeSyA(ScanModule):
    name = "nesya"
    crisp = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        automaton = compile_automaton(spec.formula)
        columns = [spec.atoms.index(atom) for atom in automaton.atoms]
        states = automaton.live_states()  # what falls into a rejecting sink never counts again

        def step(inputs: list[Wire], before: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            true = [inputs[column] for column in columns]
            false = [1 - probability for probability in true]
            nodes = [[(low, false[a]), (high, true[a])] for a, low, high in automaton.nodes]
            roots = [automaton.roots[state] for state in states]
            after = flow(nodes, roots, before, len(automaton.states))
            accepted = total([after[state] for state in states if automaton.accepting[state]])
            # Only rounding can take the sum past 1.
            return [after[state] for state in states], [minimum(accepted, 1)]

        self.scan = Scan(step, inputs=len(spec.atoms), initial=[state == 0 for state in states])


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [NeSyA]
