"""Figures 6 to 8 of the DiffLTLf paper, accuracy against time, and learning curves."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, geometric_mean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nesybench.leaderboard import drawing
from nesybench.leaderboard.boards import Board, paper_order, rigs_of
from nesybench.leaderboard.curves import Curves, mean_curve
from nesybench.leaderboard.drawing import Style, logarithmic, panels
from nesybench.leaderboard.entries import LOGIC_TIME, Rig
from nesybench.leaderboard.series import Points, Series, aligned, by_classes, covering, series_of
from nesybench.leaderboard.statistics import Estimate
from nesybench.leaderboard.tasks import TaskResults
from nesybench.leaderboard.views import NAMES, pages
from nesybench.results import grouped
from nesybench.text import counted, printable

PANELS_PER_FIGURE = 20
PLOTTED_RIGS = 4
LEAST_SPAN = 10  # points of accuracy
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
    # A newcomer has few entries, so it comes last and leaves the others' styles as they were.
    entries = Counter(e.module for board in boards for e in board.entries if not e.is_ceiling)
    rivals = sorted(entries, key=lambda module: (paper_order(module)[0], -entries[module], module))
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
    """One figure for each rig that compares modules, since times from two can't share an axis."""
    metric = board.overall.metric
    for at, rig in enumerate(board.rigs[:PLOTTED_RIGS]):
        timed = [
            [
                module
                for module in styles
                if all(_estimate(board, task, module, name, rig) for name in (LOGIC_TIME, metric))
            ]
            for task in board.tasks
        ]
        modules = max(timed, key=len)
        if len(modules) < (2 if at else 1):
            continue
        tasks = [task for task, ran in zip(board.tasks, timed, strict=True) if ran == modules]
        dots: dict[str, dict[str, Any]] = {m: styles[m] | {"linestyle": "none"} for m in modules}
        figure, [panel] = panels(1, 1, _with_backends(board, dots, rig), height=3.2)
        times = []
        for module, style in dots.items():
            times.append(1000 * geometric_mean(_means(board, tasks, module, LOGIC_TIME, rig)))
            accuracy = 100 * fmean(_means(board, tasks, module, metric, rig))
            panel.plot(times[-1], accuracy, markersize=8, markeredgewidth=1.4, **style)
        logarithmic(panel, "x", times)
        # A closer view would make a difference within the noise look large.
        low, high = panel.get_ylim()
        panel.set_ylim(min(low, max(0, high - LEAST_SPAN)), max(high, LEAST_SPAN))
        panel.set(xlabel=TIME_LABEL, ylabel=_label(metric))
        caption = (
            "Mean accuracy and geometric mean of logic time, over the finished runs of "
            f"{counted(len(tasks), 'task')} that all these modules ran. "
            f"Up and to the left is better. Times: {rig}."
        )
        if absent := [m for m in styles if m not in modules and styles[m] != drawing.CEILING_STYLE]:
            caption += f" Not timed on those tasks under these conditions: {', '.join(absent)}."
        yield f"accuracy-time{_suffix(at)}", "Accuracy against time", caption, figure


def _classes(board: Board, styles: Styles) -> Iterator[Drawn]:
    if not (series := by_classes(board.tasks)):
        return
    metric = board.overall.metric
    # A lone setting is its own mean, which is drawn below.
    for suffix, settings in _numbered(list(series) * (len(series) > 1), PANELS_PER_FIGURE):
        shown = _shown(styles, series, settings)
        if not shown:
            continue
        figure, axes = panels(len(settings), min(2, len(settings)), shown)
        for setting, panel in zip(settings, axes, strict=True):
            _lines(panel, board, _points(series, setting), metric, shown)
            panel.set(title=printable(setting), xlabel="Classes")
        _same_scale(axes)
        yield f"classes-by-setting{suffix}", "Accuracy against classes", BANDS, figure

    for at, (settings, points) in enumerate(aligned(series)):
        covered = covering(points)
        if not (shown := {module: styles[module] for module in styles if module in covered}):
            continue
        rig = _usual_rig(task for tasks in points.values() for task in tasks)
        figure, axes = panels(2, 2, _with_backends(board, shown, rig), height=2.8)
        for name, panel in zip((metric, LOGIC_TIME), axes, strict=True):
            _lines(panel, board, points, name, shown, rig)
            panel.set_xlabel("Classes")
        caption = (
            f"Means over the finished runs of {', '.join(settings)}, where a module ran them all. "
            f"{_rig_note(board, rig)}"
        )
        yield f"classes{_suffix(at)}", "Accuracy and logic time against classes", caption, figure


def _lengths(board: Board, styles: Styles) -> Iterator[Drawn]:
    series = series_of(board.tasks, "len")
    by_rig = grouped(series, lambda setting: _usual_rig(series[setting].values()))
    groups = [(rig, chunk) for rig, same in by_rig.items() for chunk in pages(same, 4)]
    for number, (rig, settings) in enumerate(groups):
        shown = _shown(styles, series, settings)
        if not shown:
            continue
        figure, axes = panels(2 * len(settings), len(settings), _with_backends(board, shown, rig))
        for at, panel in enumerate(axes):
            row, column = divmod(at, len(settings))
            points = _points(series, settings[column])
            _lines(panel, board, points, LOGIC_TIME if row else board.overall.metric, shown, rig)
            panel.set(title=printable(settings[column]), xlabel="Sequence length")
        _same_scale(axes[: len(settings)])
        title = "Accuracy and logic time against length"
        yield f"length{_suffix(number)}", title, f"{BANDS} {_rig_note(board, rig)}", figure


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


def _points(series: Series, setting: str) -> Points:
    return {number: [task] for number, task in series[setting].items()}


def _shown(styles: Styles, series: Series, settings: Sequence[str]) -> Styles:
    ran = set().union(*(covering(_points(series, setting)) for setting in settings))
    return {module: style for module, style in styles.items() if module in ran}


def _same_scale(axes: Sequence[Axes]) -> None:
    limits = [limit for panel in axes if panel.has_data() for limit in panel.get_ylim()]
    for panel in axes if limits else ():
        panel.set_ylim(min(limits), max(limits))


def _lines(
    panel: Axes, board: Board, points: Points, metric: str, styles: Styles, rig: Rig | None = None
) -> None:
    """A line per module through its mean over each point's tasks, with a band for a lone task."""
    scale = 1000 if metric == LOGIC_TIME else 100
    drawn = []
    for module, style in styles.items():
        means = {x: _means(board, points[x], module, metric, rig) for x in sorted(points)}
        xs = [x for x in means if len(means[x]) == len(points[x])]
        ys = [scale * fmean(means[x]) for x in xs]
        if not xs:
            continue
        panel.plot(xs, ys, **style)
        drawn += ys
        lone = [
            _estimate(board, points[x][0], module, metric, rig) for x in xs if len(points[x]) == 1
        ]
        if bands := [(scale * found.least, scale * found.most) for found in lone if found]:
            low, high = zip(*bands, strict=True)
            panel.fill_between(xs, low, high, color=style["color"], alpha=0.07, linewidth=0)
    if metric == LOGIC_TIME and drawn:
        logarithmic(panel, "y", drawn)
    panel.update_datalim([(min(points), 1), (max(points), 1)], updatey=False)
    if len(points) <= 10 and all(b - a > max(points) / 12 for a, b in pairwise(sorted(points))):
        panel.set_xticks(sorted(points))
    panel.set_ylabel(_label(metric))


def _estimate(
    board: Board, task: TaskResults, module: str, metric: str, rig: Rig | None
) -> Estimate | None:
    """Times come from `rig` alone."""
    if (entry := task.entries.get(module)) is None:
        return None
    if metric != LOGIC_TIME:
        return entry.accuracies.get(metric)
    timing = board.timing(entry, rig)
    found = timing.times.get(metric) if timing else None
    return found if found and found.mean > 0 else None


def _means(
    board: Board, tasks: Sequence[TaskResults], module: str, metric: str, rig: Rig | None
) -> list[float]:
    return [found.mean for task in tasks if (found := _estimate(board, task, module, metric, rig))]


def _with_backends(board: Board, styles: Styles, rig: Rig | None) -> Styles:
    return {board.with_backend(m, rig): style for m, style in styles.items()}


def _usual_rig(tasks: Iterable[TaskResults]) -> Rig | None:
    return next(iter(rigs_of(tasks)), None)


def _rig_note(board: Board, rig: Rig | None) -> str:
    others = " Times taken under other conditions are left out." * (len(board.rigs) > 1)
    return f"Times: {rig}.{others}" if rig else ""


def _label(metric: str) -> str:
    return TIME_LABEL if metric == LOGIC_TIME else f"{NAMES[metric]} (%)"


def _numbered(names: list[str], size: int) -> Iterator[tuple[str, Sequence[str]]]:
    for at, chunk in enumerate(pages(names, size)):
        yield _suffix(at), chunk


def _suffix(at: int) -> str:
    return f"-{at + 1}" if at else ""
