"""`nesybench leaderboard`: tables, plots and a page from any number of results files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nesybench.text import make_console, printable

_COLUMNS = (
    *("Rank", "Module", "Image accuracy", "Up to permutation"),
    *("Sequence accuracy", "Majority", "Runs"),
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS",
        help="results files, or folders to search for results.csv",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("site"),
        metavar="DIR",
        help="the folder to write to (default: %(default)s)",
    )
    parser.add_argument("--modules", metavar="A,B", help="only these: names or patterns")
    parser.add_argument("--tasks", metavar="A,B", help="only these: names or patterns")


def run(args: Namespace) -> int:
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table

    from nesybench.leaderboard import build_leaderboard
    from nesybench.leaderboard.views import RANKS, TEXT_COLUMNS, footnotes, headings, overall_lines

    console = make_console()
    for board in build_leaderboard(args.results, args.out, args.modules, args.tasks):
        lines = overall_lines(board)
        names = [name for name in headings(lines) if name in _COLUMNS]
        columns = [
            Column(
                "\n".join(name.rsplit(" ", 1)),
                justify="left" if name in TEXT_COLUMNS else "right",
                no_wrap=name != "Module",
                overflow="fold",
            )
            for name in names
        ]
        table = Table(*columns, box=SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False)
        for line in lines:
            table.add_row(*(printable(str(line[name])) for name in names))
        console.print(printable(board.title), style="bold")
        console.print(printable(board.overall.verdict), table)
        console.print(*map(printable, footnotes(lines)), "", sep="\n")
    console.print(RANKS, soft_wrap=False)
    console.print(f"Wrote {args.out / 'index.html'}, with tables and figures.")
    return 0
