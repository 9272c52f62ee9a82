"""NeSyA with each guard compiled to a sentential decision diagram by PySDD.

Manginas, Paliouras and De Raedt, "NeSyA: Neurosymbolic Automata", IJCAI 2025.
"""

from itertools import compress
from typing import Any

from nesybench import LogicModule, ScanModule, Spec, Unsupported, hookimpl
from nesybench.automata import FALSE, TRUE, advance, compile_automaton, guard_diagram
from nesybench.engine import Scan, Wire, constant, minimum, total

MAX_ELEMENTS = 1_000_000


def model_counts(roots: list[Any], atoms: list[Wire]) -> list[Wire]:
    """Each SDD's weighted model count. Weights p and 1 - p add up to 1, so none needs smoothing."""
    counts: dict[int, Wire] = {}

    def count(node: Any) -> Wire:
        if node.id not in counts:
            if node.is_decision():
                terms = [count(prime) * count(sub) for prime, sub in node.elements()]
                counts[node.id] = total(terms)
            elif node.is_literal():
                probability = atoms[abs(node.literal) - 1]
                counts[node.id] = probability if node.literal > 0 else 1 - probability
            else:
                counts[node.id] = constant(float(node.is_true()))
        return counts[node.id]

    return [count(root) for root in roots]


class NeSyASDD(ScanModule):
    name = "nesya-sdd"
    crisp = True

    def __init__(self, spec: Spec) -> None:
        from pysdd.sdd import SddManager, Vtree

        super().__init__(spec)
        automaton = compile_automaton(spec.formula)
        columns = [spec.atoms.index(atom) for atom in automaton.atoms]
        guards = guard_diagram(automaton)

        # PySDD ends the process on a manager with no variables, or a literal outside 1..count.
        vtree = Vtree(var_count=max(len(columns), 1), vtree_type="balanced")
        manager = SddManager.from_vtree(vtree)
        sdds = {FALSE: manager.false(), TRUE: manager.true()}
        for node, (atom, low, high) in enumerate(guards.nodes):
            literal = manager.literal(atom + 1)
            sdds[node] = (literal & sdds[high]) | (~literal & sdds[low])
            if manager.size() > MAX_ELEMENTS:
                raise Unsupported(f"the guards' SDDs are past {MAX_ELEMENTS:,} elements")
        # What falls into a rejecting sink never counts again.
        live = set(automaton.live_states())
        edges = {ends: sdds[guard] for ends, guard in guards.edges.items() if ends[1] in live}

        # Tracing copies the SDDs into gates, so the module outlives the manager, and pickles.
        def step(inputs: list[Wire], state: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            counts = model_counts(list(edges.values()), [inputs[column] for column in columns])
            state = advance([(*ends, c) for ends, c in zip(edges, counts, strict=True)], state)
            # Only rounding can take the sum past 1.
            return state, [minimum(total(list(compress(state, automaton.accepting))), 1)]

        initial = [state == 0 for state in automaton.states]
        self.scan = Scan(step, inputs=len(spec.atoms), initial=initial)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [NeSyASDD]
