"""Write every output for a set of results files."""

import os
import re
from pathlib import Path

from nesybench.errors import InputError
from nesybench.leaderboard.boards import Board, make_boards
from nesybench.leaderboard.curves import read_curves
from nesybench.leaderboard.figures import draw_plots
from nesybench.leaderboard.latex import latex
from nesybench.leaderboard.markdown import markdown
from nesybench.leaderboard.page import page
from nesybench.leaderboard.sheets import sheets
from nesybench.registry import split_modules
from nesybench.results import Paths, find_results, read_results
from nesybench.text import matching, split_names


def build_leaderboard(
    results: Paths, out: str | Path, modules: str | None = None, tasks: str | None = None
) -> list[Board]:
    """Read results files and folders, and write the tables, figures and page into `out`.

    `modules` and `tasks` keep only some rows: names or patterns, with commas between them.
    Nothing is written unless everything could be built.
    """
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; the leaderboard needs a folder")
    inputs = find_results(results)
    rows = read_results(inputs)
    if modules is not None:
        rows = rows[rows.module.isin(matching("module", split_modules(modules), set(rows.module)))]
    if tasks is not None:
        rows = rows[rows.task.isin(matching("task", split_names(tasks), set(rows.task)))]
    boards = make_boards(rows)
    plots = draw_plots(boards, read_curves(inputs))
    texts = sheets(boards)
    texts["index.html"] = page(boards, plots, dict(texts), _public_names(inputs))
    texts["leaderboard.md"] = markdown(boards, plots)
    texts["leaderboard.tex"] = latex(boards)

    files = {out / name: text.encode() for name, text in texts.items()}
    for plot in (plot for board_plots in plots.values() for plot in board_plots):
        files[out / "figures" / f"{plot.name}.svg"] = plot.svg
        files[out / "figures" / f"{plot.name}.pdf"] = plot.pdf
    if clash := {path.resolve() for path in files} & {path.resolve() for path in inputs}:
        raise InputError(f"{min(clash)} would be overwritten; choose another output folder")
    stale = _earlier_figures(out) - files.keys()
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for path in stale:
        path.unlink(missing_ok=True)
    return boards


def _earlier_figures(out: Path) -> set[Path]:
    """The figures of the last build in this folder, known by its Markdown's links to them."""
    report = out / "leaderboard.md"
    text = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    names = re.findall(r"^!\[.*\]\(figures/([a-z0-9-]+_[a-z0-9-]+)\.svg\)$", text, re.MULTILINE)
    return {out / "figures" / f"{name}.{kind}" for name in names for kind in ("svg", "pdf")}


def _public_names(inputs: list[Path]) -> dict[str, str]:
    """Names that tell the files apart without publishing where they lie on this machine."""
    folders = [path.resolve().parent.parent for path in inputs]
    root = os.path.commonpath(folders)
    return {str(path): path.resolve().relative_to(root).as_posix() for path in inputs}
