"""NeSyA: the exact probability that the DFA accepts, with all atoms independent.

Manginas, Paliouras and De Raedt, "NeSyA: Neurosymbolic Automata", IJCAI 2025.

The automaton's decision diagram is one d-DNNF circuit that all guards share: a guard's weighted
model count is the weight of the paths from its source's root to its target. Sending each state's
probability down those paths therefore multiplies the distribution by the transition matrix.
"""

from collections import defaultdict

from nesybench import LogicModule, ScanModule, Spec, hookimpl
from nesybench.automata import compile_automaton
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
            arriving = defaultdict(list)
            for state, probability in zip(states, before, strict=True):
                arriving[automaton.roots[state]].append(probability)
            for node, (atom, low, high) in reversed(list(enumerate(automaton.nodes))):
                mass = total(arriving[node])
                arriving[low].append(mass * false[atom])
                arriving[high].append(mass * true[atom])
            after = {state: total(arriving[~state]) for state in states}
            accepted = total([after[state] for state in states if automaton.accepting[state]])
            # Only rounding can take the sum past 1.
            return list(after.values()), [minimum(accepted, 1)]

        self.scan = Scan(step, inputs=len(spec.atoms), initial=[state == 0 for state in states])


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [NeSyA]
