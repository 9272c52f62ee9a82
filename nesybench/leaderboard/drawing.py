"""The look of the figures: one style per module, a grid of panels, and the two file formats."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from nesybench.text import printable

type Style = dict[str, Any]

# Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "os^DvPX*<x>p+d"
DASHES = ("-", "--", "-.")
CEILING_STYLE: Style = {"color": "#888888", "linestyle": ":", "marker": "_"}

_SETTINGS: Any = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # spares matplotlib a costly search
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.2,
    "lines.markersize": 6,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "nesybench",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}

_TAG = re.compile(r"(?:\n *)?<[^?!][^>]*>")
_NEEDLESS = re.compile(r'(\.\d\d)\d+|(<g) id="[\w.]+"| transform="rotate\(-0 [^"]*"| L(?= )')

# In inches. A fixed layout is several times quicker than one that measures every label.
WIDTH, LEFT, RIGHT, GAP_ACROSS, GAP_DOWN, TOP, BOTTOM = 9.0, 0.75, 0.2, 0.78, 0.76, 0.32, 0.55
LEGEND_LINE, LEGEND_LETTER = 0.19, 0.066


def module_style(position: int) -> Style:
    """Colour, dashes and marker all vary, so that no reader depends on colour alone.

    Markers are hollow because good modules often coincide, and would hide each other.
    """
    lap, colour = divmod(position, len(COLOURS))
    return {
        "color": COLOURS[colour],
        "linestyle": DASHES[lap % len(DASHES)],
        "marker": MARKERS[position % len(MARKERS)],
        "fillstyle": "none",
    }


@contextmanager
def house_style() -> Iterator[None]:
    """Ignores the user's matplotlibrc, so that everybody builds the same files."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # An SVG keeps such text, for the reader's own fonts to draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(
    count: int, columns: int, legend: Mapping[str, Style], height: float = 2.2
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, row by row, above one legend."""
    rows = -(-count // columns)
    labels = [printable(label) for label in legend]
    across = max(1, int(WIDTH / (0.6 + LEGEND_LETTER * max(map(len, labels)))))
    below = BOTTOM + 0.1 + LEGEND_LINE * -(-len(labels) // across)
    total = TOP + rows * height + (rows - 1) * GAP_DOWN + below
    width = (WIDTH - LEFT - RIGHT - (columns - 1) * GAP_ACROSS) / columns
    figure = Figure(figsize=(WIDTH, total))
    axes = []
    for at in range(count):
        row, column = divmod(at, columns)
        left, top = LEFT + column * (width + GAP_ACROSS), TOP + row * (height + GAP_DOWN)
        panel = figure.add_axes(
            (left / WIDTH, 1 - (top + height) / total, width / WIDTH, height / total)
        )
        panel.xaxis.set_label_coords(0.5, -0.28 / height)
        panel.yaxis.set_label_coords(-0.53 / width, 0.5)
        axes.append(panel)
    handles = [Line2D([], [], **style) for style in legend.values()]
    figure.legend(handles, labels, loc="lower center", ncols=across, frameon=False, handlelength=3)
    return figure, axes


def logarithmic(panel: Axes, direction: str, values: Sequence[float]) -> None:
    panel.set(**{f"{direction}scale": "log"})
    axis = panel.xaxis if direction == "x" else panel.yaxis
    narrow = bool(values) and max(values) < 100 * min(values)
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def render(figure: Figure) -> tuple[bytes, bytes]:
    """SVG and PDF, without dates, so that the same rows give the same bytes."""
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    figure.savefig(
        pdf, format="pdf", metadata={"CreationDate": None, "Creator": None, "Producer": None}
    )
    return _compact(svg.getvalue().decode()).encode(), pdf.getvalue()


def _compact(svg: str) -> str:
    """The files are kept in repositories: drop what draws nothing, and state each style once."""
    classes: dict[str, str] = {}

    def named(style: re.Match[str]) -> str:
        name = classes.setdefault(style[1], f"s{len(classes)}")
        return f' class="{name}"'

    def shorter(tag: re.Match[str]) -> str:
        text = _NEEDLESS.sub(r"\1\2", " ".join(tag[0].split()))
        return re.sub(r' style="([^"]*)"', named, text)

    body = _TAG.sub(shorter, svg)
    rules = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    return body.replace("</style>", f"{rules}</style>", 1)
