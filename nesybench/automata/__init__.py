"""LTLf formulas as minimal deterministic automata with symbolic guards."""

from nesybench.automata.automaton import Automaton
from nesybench.automata.categorical import ClassAutomaton, class_automaton
from nesybench.automata.compiler import compile_automaton
from nesybench.automata.diagram import FALSE, TRUE
from nesybench.automata.drawing import draw, to_dot, to_graph
from nesybench.automata.factors import Factor, Independent, automata_of, factorise
from nesybench.automata.forms import Edge, edges_of
from nesybench.automata.guards import Guards, guard_diagram
from nesybench.automata.weighted import advance, flow, fuzzy_advance, fuzzy_weights

__all__ = [
    "FALSE",
    "TRUE",
    "Automaton",
    "ClassAutomaton",
    "Edge",
    "Factor",
    "Guards",
    "Independent",
    "advance",
    "automata_of",
    "class_automaton",
    "compile_automaton",
    "draw",
    "edges_of",
    "factorise",
    "flow",
    "fuzzy_advance",
    "fuzzy_weights",
    "guard_diagram",
    "to_dot",
    "to_graph",
]
