"""The leaderboard as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence

from nesybench.leaderboard.boards import Board
from nesybench.leaderboard.figures import Plot
from nesybench.leaderboard.views import (
    METHOD,
    RANKS,
    TEXT_COLUMNS,
    Cell,
    Line,
    board_notes,
    headings,
    overall_lines,
    overall_notes,
    task_notes,
    task_tables,
)

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# Markup, then what would start a link, a list or a heading's underline.
_SPECIAL = re.compile(r"[&<>\\`*_\[\]|~$#@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def markdown(boards: Sequence[Board], plots: Mapping[str, Sequence[Plot]]) -> str:
    blocks = ["# Leaderboard"]
    for board in boards:
        blocks += _board(board, plots[board.slug])
    blocks += ["## How to read this page", _escape(METHOD)]
    return "\n\n".join(blocks) + "\n"


def _board(board: Board, plots: Sequence[Plot]) -> Iterator[str]:
    yield f"## {_escape(board.title)}"
    yield _escape(board.overall.verdict)
    yield _table(overall_lines(board))
    yield from map(_escape, [RANKS, *overall_notes(board), *board_notes(board)])
    for plot in plots:
        yield f"![{_escape(plot.title)}](figures/{plot.name}.svg)"
        yield _escape(plot.caption)
    tables = task_tables(board)
    for task in board.tasks:
        yield f"### {_escape(task.name)}"
        yield " ".join(map(_escape, task_notes(task)))
        yield _table(tables[task.name])


def _table(lines: Sequence[Line]) -> str:
    columns = headings(lines)
    rows = [columns, [":--" if column in TEXT_COLUMNS else "--:" for column in columns]]
    rows += [[_cell(line[column]) for column in columns] for line in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: Cell) -> str:
    text = f"**{_escape(cell.text)}**" if cell.bold else _escape(cell.text)
    return f"{text} {_escape(cell.aside)}".strip()


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda m: _ENTITIES.get(m[0], "\\" + m[0]), " ".join(text.split()))
