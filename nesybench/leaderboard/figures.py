"""Figures 6 to 8 of the DiffLTLf paper, accuracy against time, and learning curves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, geometric_mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nesybench.leaderboard import drawing
from nesybench.leaderboard.boards import Board, paper_order
from nesybench.leaderboard.curves import Curves, mean_curve
from nesybench.leaderboard.drawing import Style, logarithmic, panels, printable
from nesybench.leaderboard.entries import LOGIC_TIME, counted
from nesybench.leaderboard.series import aligned, by_classes, series_of
from nesybench.leaderboard.statistics import Estimate
from nesybench.leaderboard.tasks import TaskResults
from nesybench.leaderboard.views import NAMES, pages

PANELS_PER_FIGURE = 20
TIME_LABEL = "Logic time per epoch (ms)"
BANDS = "Lines are means over finished runs; bands run from the lowest seed to the highest."

type Styles = Mapping[str, Style]
type Drawn = tuple[str, str, str, Figure]
"""The end of the file name, the title, the caption and the figure."""


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    svg: bytes
    pdf: bytes


def draw_plots(boards: Sequence[Board], curves: Curves) -> dict[str, list[Plot]]:
    """Each board's plots, by its slug. A module keeps its style throughout."""
    ceiling = {entry.module: entry.is_ceiling for board in boards for entry in board.entries}
    rivals = sorted((module for module in ceiling if not ceiling[module]), key=paper_order)
    styles = dict.fromkeys(ceiling, drawing.CEILING_STYLE)
    styles |= {module: drawing.module_style(at) for at, module in enumerate(rivals)}
    plots: dict[str, list[Plot]] = {}
    with drawing.house_style():
        for board in boards:
            ran = {entry.module for entry in board.entries if entry.finished}
            own = {module: styles[module] for module in board.modules if module in ran}
            figures = (_tradeoff(board, own), _classes(board, own), _lengths(board, own))
            plots[board.slug] = [
                Plot(f"{board.slug}_{name}", title, caption, *drawing.render(figure))
                for kind in (*figures, _learning(board, own, curves))
                for name, title, caption, figure in (kind if own else ())
            ]
    return plots


def _tradeoff(board: Board, styles: Styles) -> Iterator[Drawn]:
    def timed(task: TaskResults) -> list[str]:
        metrics = (LOGIC_TIME, board.overall.metric)
        return [m for m in styles if all(_estimate(board, task, m, name) for name in metrics)]

    modules = max(map(timed, board.tasks), key=len)
    if not modules:
        return
    tasks = [task for task in board.tasks if timed(task) == modules]
    legend = {board.with_backend(m): styles[m] | {"linestyle": "none"} for m in modules}
    figure, [panel] = panels(1, 1, legend, height=3.2)
    times = []
    for module, style in zip(modules, legend.values(), strict=True):
        times.append(1000 * geometric_mean(_means(board, tasks, module, LOGIC_TIME)))
        accuracy = 100 * fmean(_means(board, tasks, module, board.overall.metric))
        panel.plot(times[-1], accuracy, markersize=8, **style)
    logarithmic(panel, "x", times)
    panel.set(xlabel=TIME_LABEL, ylabel=_label(board.overall.metric))
    caption = (
        f"Mean accuracy and geometric mean of logic time over {counted(len(tasks), 'task')} that "
        f"all these modules ran. Up and to the left is better. {_rig(board)}"
    )
    yield "accuracy-time", "Accuracy against time", caption, figure


def _classes(board: Board, styles: Styles) -> Iterator[Drawn]:
    if not (series := by_classes(board.tasks)):
        return
    metric = board.overall.metric
    for suffix, settings in _numbered(list(series), PANELS_PER_FIGURE):
        figure, axes = panels(len(settings), min(2, len(settings)), styles)
        for setting, panel in zip(settings, axes, strict=True):
            points = {classes: [task] for classes, task in series[setting].items()}
            _lines(panel, board, points, metric, styles)
            panel.set(title=printable(setting), xlabel="Classes")
        yield f"classes-by-setting{suffix}", "Accuracy against classes", BANDS, figure

    settings, points = aligned(series)
    figure, axes = panels(2, 2, _with_backends(board, styles), height=2.8)
    for name, panel in zip((metric, LOGIC_TIME), axes, strict=True):
        _lines(panel, board, points, name, styles)
        panel.set_xlabel("Classes")
    caption = f"Means over {', '.join(settings)}, where a module ran them all. {_rig(board)}"
    yield "classes", "Accuracy and logic time against classes", caption, figure


def _lengths(board: Board, styles: Styles) -> Iterator[Drawn]:
    series = series_of(board.tasks, "len")
    for suffix, settings in _numbered(list(series), 4):
        figure, axes = panels(2 * len(settings), len(settings), _with_backends(board, styles))
        for at, panel in enumerate(axes):
            row, column = divmod(at, len(settings))
            points = {length: [task] for length, task in series[settings[column]].items()}
            _lines(panel, board, points, LOGIC_TIME if row else board.overall.metric, styles)
            panel.set(title=printable(settings[column]), xlabel="Sequence length")
        title = "Accuracy and logic time against length"
        yield f"length{suffix}", title, f"{BANDS} {_rig(board)}", figure


def _learning(board: Board, styles: Styles, curves: Curves) -> Iterator[Drawn]:
    metric = board.overall.metric
    found = {
        task.name: means
        for task in board.tasks
        if (
            means := {
                module: curve
                for module, entry in task.entries.items()
                if (curve := mean_curve(curves, entry, metric)) is not None
            }
        )
    }
    for suffix, tasks in _numbered(list(found), PANELS_PER_FIGURE):
        shown = {m: styles[m] for m in styles if any(m in found[task] for task in tasks)}
        columns = min(4, len(tasks))
        figure, axes = panels(len(tasks), columns, shown, height=1.4 if columns == 4 else 2.2)
        for at, (task, panel) in enumerate(zip(tasks, axes, strict=True)):
            for module, curve in found[task].items():
                # One marker, on the last epoch, names the line without crowding it.
                epochs = range(1, len(curve) + 1)
                panel.plot(epochs, 100 * curve, markevery=[-1], linewidth=1.1, **shown[module])
            panel.set(title=printable(task), ylim=(-3, 103), yticks=[0, 50, 100])
            panel.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
            if at % columns == 0:
                panel.set_ylabel(_label(metric))
            if at + columns >= len(tasks):
                panel.set_xlabel("Epoch")
        caption = f"{NAMES[metric]} on the test sequences after each epoch; means over seeds."
        yield f"curves{suffix}", "Learning curves", caption, figure


def _lines(
    panel: Axes, board: Board, points: Mapping[int, list[TaskResults]], metric: str, styles: Styles
) -> None:
    """A line per module through its mean over each point's tasks, with a band for a lone task."""
    scale = 1000 if metric == LOGIC_TIME else 100
    drawn = []
    for module, style in styles.items():
        means = {x: _means(board, points[x], module, metric) for x in sorted(points)}
        xs = [x for x in means if len(means[x]) == len(points[x])]
        ys = [scale * fmean(means[x]) for x in xs]
        panel.plot(xs, ys, **style)
        drawn += ys
        lone = [_estimate(board, points[x][0], module, metric) for x in xs if len(points[x]) == 1]
        if bands := [(scale * found.least, scale * found.most) for found in lone if found]:
            low, high = zip(*bands, strict=True)
            panel.fill_between(xs, low, high, color=style["color"], alpha=0.09, linewidth=0)
    if metric == LOGIC_TIME and drawn:
        logarithmic(panel, "y", drawn)
    if len(points) <= 10 and all(b - a > max(points) / 12 for a, b in pairwise(sorted(points))):
        panel.set_xticks(sorted(points))
    panel.set_ylabel(_label(metric))


def _estimate(board: Board, task: TaskResults, module: str, metric: str) -> Estimate | None:
    """Times come from the board's commonest rig alone."""
    if (entry := task.entries.get(module)) is None:
        return None
    if metric != LOGIC_TIME:
        return entry.accuracies.get(metric)
    timing = board.timing(entry)
    found = timing.times.get(metric) if timing and timing.rig == board.rigs[0] else None
    return found if found and found.mean > 0 else None


def _means(board: Board, tasks: Sequence[TaskResults], module: str, metric: str) -> list[float]:
    return [found.mean for task in tasks if (found := _estimate(board, task, module, metric))]


def _with_backends(board: Board, styles: Styles) -> Styles:
    return {board.with_backend(module): style for module, style in styles.items()}


def _rig(board: Board) -> str:
    others = " Times taken under other conditions are left out." * (len(board.rigs) > 1)
    return "".join(f"Times: {rig}.{others}" for rig in board.rigs[:1])


def _label(metric: str) -> str:
    return TIME_LABEL if metric == LOGIC_TIME else f"{NAMES[metric]} (%)"


def _numbered(names: list[str], size: int) -> Iterator[tuple[str, Sequence[str]]]:
    for page, chunk in enumerate(pages(names, size), 1):
        yield f"-{page}" if page > 1 else "", chunk
