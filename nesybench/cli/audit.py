"""`nesybench audit`: what can a suite's labels identify?"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from nesybench.cli.options import add_plugin, positive
from nesybench.text import make_console

if TYPE_CHECKING:
    from nesybench.audit import Audit

_LABELS: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "both",
    (True, False): "always true",
    (False, True): "never true",
    (False, False): "no trace fits",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", help="a suite's name, or a TOML file")
    parser.add_argument("--tasks", metavar="A,B", help="names or patterns (default: all)")
    parser.add_argument(
        "--time-limit",
        type=_seconds,
        default=30.0,
        metavar="SECONDS",
        help='for each task; an unfinished search says "unknown" (default: 30)',
    )
    parser.add_argument(
        "--limit",
        type=positive,
        default=20,
        metavar="N",
        help="stop counting a task's shortcuts here (default: 20)",
    )
    parser.add_argument("--list", action="store_true", help="print every shortcut counted")
    add_plugin(parser)


def _seconds(text: str) -> float:
    if not float(text) > 0:
        raise ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)


def run(args: Namespace) -> int:
    from rich import box
    from rich.progress import track
    from rich.table import Column, Table

    from nesybench.audit import audit_task
    from nesybench.tasks import load_suite

    tasks = load_suite(args.suite).select(args.tasks)
    progress = make_console(stderr=True)
    audits = {
        task.name: audit_task(task, args.time_limit, args.limit)
        for task in track(
            tasks, "auditing", console=progress, transient=True, disable=not progress.is_terminal
        )
    }

    numbers = (Column(name, justify="right") for name in ("positive", "shortcuts"))
    table = Table(
        Column("task", overflow="fold"),
        "labels",
        *numbers,
        Column("example", overflow="fold"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for name, audit in audits.items():
        labels = _LABELS.get((audit.can_be_true, audit.can_be_false), "unknown")
        table.add_row(name, labels, str(audit.positives), _count(audit), str(audit.shortcuts))
    console = make_console()
    if not console.is_terminal:
        console.width = 10_000  # one line a task, for grep
    console.print(table)
    for name, audit in audits.items():
        if args.list and audit.mappings:
            console.print(f"\n{name}", *audit.mappings, sep="\n  ")
    return 0


def _count(audit: Audit) -> str:
    if audit.complete:
        return str(len(audit.mappings))
    return f"{max(1, len(audit.mappings))}+" if audit.shortcuts.exist else "?"
