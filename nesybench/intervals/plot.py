"""Draws the paper's tasks before and after training."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nesybench.intervals.paper import Solution

_GIVEN, _LEARNED = "#666666", "#0072b2"
_HEIGHTS = (0, 1, 1, 0)


def plot_solutions(solutions: Sequence[Solution]) -> Figure:
    """One row per task: its start on the left, and what was learned on the right."""
    figure = Figure(figsize=(11, 2.1 * len(solutions)), layout="constrained")
    rows = figure.subplots(len(solutions), 2, sharex="row", sharey=True, squeeze=False)
    for solution, (left, right) in zip(solutions, rows, strict=True):
        _draw(left, solution, "at the start", solution.start, solution.truths_before)
        _draw(right, solution, f"after {solution.steps:,} steps", solution.end, solution.truths)
        left.set_ylabel("membership")
    for axes in rows[-1]:
        axes.set_xlabel("time")
    return figure


def _draw(
    axes: Axes, solution: Solution, when: str, position: list[float], truths: dict[str, float]
) -> None:
    for name, given in solution.problem.given.items():
        _shape(axes, name, given.tolist(), _GIVEN, 1.04)
    corners = position if len(position) == 4 else position * 4
    _shape(axes, solution.problem.symbol, corners, _LEARNED, 1.2)
    scores = "    ".join(f"{name}: {truth:.3f}" for name, truth in truths.items())
    axes.set_title(f"{solution.name} {when}\n{scores}", loc="left", fontsize=9)
    axes.set(ylim=(0, 1.4), yticks=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)


def _shape(axes: Axes, name: str, corners: list[float], colour: str, label_height: float) -> None:
    axes.fill(corners, _HEIGHTS, color=colour, alpha=0.2, linewidth=0)
    axes.plot(corners, _HEIGHTS, color=colour)
    axes.text((corners[1] + corners[2]) / 2, label_height, name, color=colour, ha="center")
