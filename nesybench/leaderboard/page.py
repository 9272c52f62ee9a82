"""The leaderboard as one HTML page that needs nothing else."""

import base64
import gzip
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from nesybench.leaderboard import views
from nesybench.leaderboard.boards import Board
from nesybench.leaderboard.entries import PERMUTED, Entry
from nesybench.leaderboard.figures import Plot
from nesybench.leaderboard.tasks import TaskResults
from nesybench.results import COLUMNS
from nesybench.text import counted

_WEB = Path(__file__).with_name("web")
_RUN_COLUMNS = (*COLUMNS[COLUMNS.index("seed") :], "source")
_DOWNLOADS = ("leaderboard.csv", "overall.csv", "timings.csv")


def page(
    boards: Sequence[Board],
    plots: Mapping[str, Sequence[Plot]],
    sheets: Mapping[str, str],
    sources: Mapping[str, str],
) -> str:
    """`sheets` are the CSV files by name, and `sources` the names to show for the inputs."""
    details = {
        board.slug: {
            task.name: {m: _details(task, entry, sources) for m, entry in task.entries.items()}
            for task in board.tasks
        }
        for board in boards
    }
    # Wanted only after a click, and ten times smaller compressed.
    data = {"details": details, "downloads": {name: sheets[name] for name in _DOWNLOADS}}
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_WEB),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "counted": counted}
    script = (_WEB / "page.js").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        boards=boards,
        plots=plots,
        views=views,
        permuted=PERMUTED,
        downloads=_DOWNLOADS,
        runs={board.slug: sum(len(entry.rows) for entry in board.entries) for board in boards},
        packed=packed,
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
        style=(_WEB / "page.css").read_text(encoding="utf-8"),
    )


def _details(task: TaskResults, entry: Entry, sources: Mapping[str, str]) -> dict[str, object]:
    """What the runs have in common, what they don't, and the tests against each rival."""
    runs = {
        column: [
            _show(sources[row[column]] if column == "source" else row[column]) for row in entry.rows
        ]
        for column in _RUN_COLUMNS
    }
    varying = {name: cells for name, cells in runs.items() if len(set(cells)) > 1}
    common = {name: cells[0] for name, cells in runs.items() if name not in varying and cells[0]}
    standing = task.standing(entry.module)
    tests = [
        [
            rival,
            test.pairs,
            f"{100 * test.difference:+.2f}",
            *map(views.p_value, (test.p, test.p_holm)),
        ]
        for rival, test in (standing.against.items() if standing else ())
    ]
    return {"common": common, "runs": varying, "tests": tests}


def _show(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if value < 1000 else f"{value:.0f}"
    return "" if value is None else str(value)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
