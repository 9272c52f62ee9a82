"""An automaton as a networkx graph, as Graphviz source and as a picture."""

import shutil
import subprocess
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from nesybench.automata.automaton import Automaton
from nesybench.automata.forms import edges_of
from nesybench.errors import InputError

if TYPE_CHECKING:
    import networkx as nx

PICTURES = (".svg", ".pdf", ".png")
MAX_DRAWN_EDGES = 200


def to_graph(automaton: Automaton) -> nx.DiGraph[int]:
    """States carry `accepting`, and edges their `guard`."""
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph()
    for state, accepting in enumerate(automaton.accepting):
        graph.add_node(state, accepting=accepting)
    for edge in edges_of(automaton):
        graph.add_edge(edge.source, edge.target, guard=edge.guard)
    return graph


def to_dot(automaton: Automaton) -> str:
    lines = ["rankdir=LR", 'edge [fontname="monospace"]', "start [shape=point]", "start -> 0"]
    for state, accepting in enumerate(automaton.accepting):
        lines.append(f"{state} [shape={'doublecircle' if accepting else 'circle'}]")
    for edge in edges_of(automaton):
        label = str(edge.guard).replace("\\", "\\\\").replace('"', '\\"')
        lines.append(f'{edge.source} -> {edge.target} [label="{label}"]')
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def draw(automaton: Automaton, path: str | PathLike[str]) -> None:
    """Writes a .dot file or, with Graphviz installed, an .svg, .pdf or .png picture."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".dot":
        path.write_text(to_dot(automaton), encoding="utf-8")
        return
    if suffix not in PICTURES:
        raise InputError(f"can't draw to {path}: its name must end in .dot, {', '.join(PICTURES)}")
    if (edges := len(edges_of(automaton))) > MAX_DRAWN_EDGES:
        raise InputError(
            f"{edges:,} edges are too many to lay out, the limit is {MAX_DRAWN_EDGES}: "
            "write a .dot file instead"
        )
    if not shutil.which("dot"):
        raise InputError(f"a {suffix} picture needs Graphviz: install it, or write a .dot file")
    source = to_dot(automaton).encode()
    picture = subprocess.run(
        ["dot", f"-T{suffix[1:]}"], input=source, capture_output=True, check=True
    )
    path.write_bytes(picture.stdout)
