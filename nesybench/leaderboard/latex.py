"""A LaTeX document of booktabs tables, laid out like Tables 2 to 4 of the DiffLTLf paper."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean

from nesybench.leaderboard.boards import Board
from nesybench.leaderboard.entries import CEILING_NOTE, IMAGE, LOGIC_TIME, PERMUTED, SEQUENCE
from nesybench.leaderboard.paper import PAPER_METRICS
from nesybench.leaderboard.ranking import ALPHA
from nesybench.leaderboard.series import Points, aligned, by_classes, covering, series_of
from nesybench.leaderboard.tasks import TaskResults, rank_across
from nesybench.leaderboard.views import (
    MARKS,
    NAMES,
    RANKS,
    Cell,
    board_notes,
    footnotes,
    headings,
    marks,
    milliseconds,
    overall_lines,
    overall_notes,
    pages,
    percent,
    whole_milliseconds,
)
from nesybench.registry import SUPERVISED

# What fits on a page.
MODULES_PER_TABLE = 4
ROWS_PER_TABLE = 40
FLOATS_AT_ONCE = 12  # LaTeX stops when too many wait for a place

_PREAMBLE = r"""% Each table can be copied into a paper that loads booktabs and graphicx.
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
"""
_GROUPS = {
    IMAGE: r"Img.\ Acc.\ (\%) $\uparrow$",
    SEQUENCE: r"Seq.\ Acc.\ (\%) $\uparrow$",
    LOGIC_TIME: r"Logic time (ms/epoch) $\downarrow$",
}
_COLUMN_KEYS = {
    "Collapsed": "Collapsed: runs nearer to chance than to 100%.",
    "p (Holm)": "p tests whether the leader is better, with Holm's correction in brackets.",
}
_ESCAPES = {
    **{c: "\\" + c for c in "&%$#{}"},
    # The default text font has other glyphs in these places.
    **{c: rf"\texttt{{\char{ord(c)}}}" for c in '_\\^~"`'},
    **{c: f"${c}$" for c in "<>|"},
    **{c: f"{{{c}}}" for c in "[]*'"},
    "±": r"$\pm$",
    "\u2013": "--",
    "→": r"$\to$",
    "↔": r"$\leftrightarrow$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "◇": r"$\diamond$",
}
# pdfLaTeX stops at most other characters, so those are written as their code points.
_UNSAFE = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿŁł]|[&%$#{}_\\^~\"`<>|\[\]*']")


def latex(boards: Sequence[Board]) -> str:
    parts = []
    for board in boards:
        tables = [*_overall(board), *_by_classes(board), *_by_task(board)]
        parts += ["\n".join(chunk) for chunk in pages(tables, FLOATS_AT_ONCE)]
    return _PREAMBLE + "\n" + "\\clearpage\n\n".join(parts) + "\n\\end{document}\n"


def escape(text: str) -> str:
    text = re.sub("-(?=-)", "-\u200b", " ".join(text.split()))
    return _UNSAFE.sub(
        lambda m: "{}" if m[0] == "\u200b" else _ESCAPES.get(m[0], f"(U+{ord(m[0]):04X})"), text
    )


def _key(rows: Sequence[str]) -> str:
    """What the marks in these rows mean."""
    bold = f"significantly better than every other module (Wilcoxon, p < {ALPHA})"
    signs = {escape(mark).strip("$"): f"{mark}: {meaning}" for mark, meaning in MARKS.items()}
    signs = {r"\textbf": f"Bold: {bold}", **signs}
    signs |= {"& --": "\u2013: not measured", "& n/s": "n/s: unsupported"}
    used = (meaning for sign, meaning in signs.items() if any(sign in row for row in rows))
    return escape(" ".join(f"{meaning}." for meaning in used))


def _overall(board: Board) -> Iterator[str]:
    lines = overall_lines(board)
    columns = [name for name in headings(lines) if name not in ("Won", "Unseen images", "Notes")]
    layout = "".join("l" if name == "Module" else "r" for name in columns)
    title = f"{board.title}: overall, by {NAMES[board.overall.metric].lower()} (%)."
    for part, chunk in enumerate(pages(lines, ROWS_PER_TABLE), 1):
        rows = [_row([_cell(line[name]) for name in columns]) for line in chunk]
        header = [_row([_stacked(name) for name in columns])]
        notes = [title, board.overall.verdict, RANKS, *footnotes(chunk)]
        notes += [key for name, key in _COLUMN_KEYS.items() if name in columns]
        notes += overall_notes(board)
        caption = escape(" ".join(notes))
        yield _table(caption, f"{board.slug}-overall-{part}", layout, header, rows)


def _by_classes(board: Board) -> Iterator[str]:
    if board.overall.metric == IMAGE and (series := by_classes(board.tasks)):
        for at, (settings, columns) in enumerate(aligned(series), 1):
            yield from _averages(board, settings, columns, f"{board.slug}-classes-{at}")


def _averages(board: Board, settings: list[str], columns: Points, label: str) -> Iterator[str]:
    """Table 2: a row per module, and a column per number of classes."""
    covered = covering(columns)
    cells: dict[str, list[str]] = {module: [] for module in board.modules if module in covered}
    for metric in (IMAGE, SEQUENCE):
        for tasks in columns.values():
            rivals = sorted({module for task in tasks for module in task.standings[metric]})
            whole = [m for m in rivals if all(task.standing(m) for task in tasks)]
            standings = rank_across(tasks, whole, metric)
            for module, row in cells.items():
                means = [t.entries[module].mean(metric) for t in tasks if module in t.entries]
                known = [mean for mean in means if mean is not None]
                best = (
                    len(standings) == len(rivals) and module in standings and standings[module].best
                )
                text = _bold(percent(fmean(known)), best) if len(known) == len(tasks) else ""
                row.append(text + _marks(tasks, module) if text else "--")
    majority = [_majority(tasks) for tasks in columns.values()]
    numbers = [str(number) for number in columns]
    header = _grouped_header([r"$|C|$"], [(_GROUPS[m], numbers) for m in (IMAGE, SEQUENCE)])
    caption = (
        f"{escape(board.title)}: accuracy by number of classes, averaged over the seeds of "
        f"{escape(', '.join(settings))}, for the modules that ran them all."
    )
    for part, chunk in enumerate(pages(list(cells), ROWS_PER_TABLE), 1):
        rows = [_row([escape(module), *cells[module]]) for module in chunk]
        rows += [r"\midrule", _row(["majority", *[""] * len(columns), *majority])]
        layout = "l" + "r" * 2 * len(columns)
        yield _table(f"{caption} {_key(rows)}", f"{label}-{part}", layout, header, rows)


def _by_task(board: Board) -> Iterator[str]:
    """Tables 3 and 4: a row per task, and each metric's columns hold the modules."""
    notes = " ".join(map(escape, board_notes(board)))
    rows_per_task = 1 + board.has_paper + any(task.has_shortcut for task in board.tasks)
    series = by_classes(board.tasks) or series_of(board.tasks, "len")
    setting = {task.name: name for name, points in series.items() for task in points.values()}
    part = 0
    for modules in pages(board.modules, MODULES_PER_TABLE):
        names = [_upright(module) for module in modules]
        groups = [
            (_GROUPS[IMAGE], names),
            (_GROUPS[SEQUENCE], [*names, _upright("majority")]),
            (_GROUPS[LOGIC_TIME], [_upright(board.with_backend(module)) for module in modules]),
        ]
        header = _grouped_header(["Task"], groups)
        tasks = [task for task in board.tasks if task.entries.keys() & set(modules)]
        for chunk in pages(tasks, ROWS_PER_TABLE // rows_per_task):
            part += 1
            rows: list[str] = []
            for _, block in groupby(chunk, lambda task: setting.get(task.name)):
                rows += [r"\midrule"] if rows else []
                rows += [row for task in block for row in _task_rows(board, task, modules)]
            layout = "l" + "r" * (3 * len(modules) + 1)
            title = escape(f"{board.title}: means over seeds for {', '.join(modules)}.")
            title += f" {SUPERVISED} is {CEILING_NOTE}." * (SUPERVISED in modules)
            caption = f"{title} {_key(rows)} {notes}"
            yield _table(caption, f"{board.slug}-tasks-{part}", layout, header, rows)


def _task_rows(board: Board, task: TaskResults, modules: Sequence[str]) -> Iterator[str]:
    image, sequence, time = (
        [_figure(board, task, module, metric) for module in modules] for metric in PAPER_METRICS
    )
    name = escape(task.name) + (r"$^\diamond$" if task.has_shortcut else "")
    yield _row([name, *image, *sequence, _majority([task]), *time])
    means = [task.entries[m].mean(PERMUTED) if m in task.entries else None for m in modules]
    if task.has_shortcut and any(mean is not None for mean in means):
        permuted = ["" if mean is None else percent(mean) for mean in means]
        yield _row([r"\quad up to permutation", *permuted, *[""] * (2 * len(modules) + 1)])
    if task.paper.keys() & set(modules):
        image, sequence, time = (
            [
                rf"\textit{{{show(task.paper[m][metric])}}}" if m in task.paper else ""
                for m in modules
            ]
            for metric, show in zip(
                PAPER_METRICS, (percent, percent, whole_milliseconds), strict=True
            )
        )
        yield _row([r"\quad\textit{paper}", *image, *sequence, "", *time]) + r" \addlinespace[2pt]"


def _figure(board: Board, task: TaskResults, module: str, metric: str) -> str:
    entry = task.entries.get(module)
    if entry is None or entry.status != "ok":
        return "--" if entry is None else {"failed": "failed", "unsupported": "n/s"}[entry.status]
    if metric == LOGIC_TIME:
        timing = board.timing(entry)
        if timing is None or metric not in timing.times:
            return "--"
        return milliseconds(timing.times[metric].mean) + _raised(board.rig_mark(timing.rig))
    if (mean := entry.mean(metric)) is None:
        return "--"
    return _bold(percent(mean), task.is_best(module, metric)) + _marks([task], module)


def _marks(tasks: Sequence[TaskResults], module: str) -> str:
    return _raised(escape(marks(tasks, module)))


def _raised(text: str) -> str:
    """A superscript that takes no width, so that the digits of a column stay in line."""
    return rf"\rlap{{\textsuperscript{{{text}}}}}" if text else ""


def _majority(tasks: Sequence[TaskResults]) -> str:
    shares = [share for task in tasks if (share := task.majority) is not None]
    return percent(fmean(shares)) if shares else "--"


def _grouped_header(stub: list[str], groups: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    titles, rules, start = [""] * len(stub), "", len(stub) + 1
    for title, columns in groups:
        titles.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{title}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + len(columns) - 1}}}"
        start += len(columns)
    return [_row(titles), rules, _row([*stub, *(name for _, names in groups for name in names)])]


def _table(caption: str, label: str, layout: str, header: list[str], rows: list[str]) -> str:
    lines = [
        r"\begin{table*}[!htbp]",
        r"\centering\small\setlength{\belowcaptionskip}{6pt}",
        rf"\caption[]{{{caption}}}\label{{tab:{label}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{layout}}}",
        *(r"\toprule", *header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    return f"{_bold(escape(cell.text), cell.bold)} {escape(cell.aside)}".strip()


def _bold(text: str, bold: bool) -> str:
    return rf"\textbf{{{text}}}" if bold else text


def _stacked(heading: str) -> str:
    lines = textwrap.wrap(heading, 11, break_long_words=False)
    return r"\shortstack[r]{" + r"\\".join(rf"\strut {escape(line)}" for line in lines) + "}"


def _upright(text: str) -> str:
    return rf"\rotatebox{{90}}{{{escape(text)}}}"
