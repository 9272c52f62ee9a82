"""`nesybench speed`: logic time alone, on random traces."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nesybench.cli.options import add_plugin, positive
from nesybench.errors import InputError
from nesybench.text import make_console

if TYPE_CHECKING:
    from rich.table import Table

    from nesybench.logic import Spec

_SUITE, _TASKS = "formula-complexity", "mnist-set2-c8"
_LENGTH = (2, 10)
_HEADINGS = {
    "module": "{}",
    "backend": "{}",
    "gates_per_instant": "{:,}",
    "compile_seconds": "{:.3f}",
    "value_ms": "{:,.3f}",
    "step_ms": "{:,.3f}",
}


def _length(text: str) -> tuple[int, int]:
    shortest, dots, longest = text.partition("..")
    length = positive(shortest), positive(longest if dots else shortest)
    if length[0] > length[1]:
        raise ArgumentTypeError(f"{text!r} must go from the shortest length to the longest")
    return length


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    what = parser.add_mutually_exclusive_group().add_argument
    what("suite", nargs="?", metavar="SUITE", help=f"default: {_TASKS} of {_SUITE}")
    what("--formula", metavar="TEXT", help="time this formula instead of a suite's")
    add("--tasks", metavar="A,B", help="names or patterns such as 'mnist-*' (default: all)")
    add("--modules", metavar="A,B", help="such as 'nesya,yager(p=2)' (default: all that apply)")
    add("--batch", type=positive, metavar="N", help="default: the task's, or 64")
    add("--length", type=_length, metavar="N[..M]", help="default: the task's, or 2..10")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--backend", metavar="NAME", help="torch, numba or triton (default: the fastest)")
    add("--threads", type=positive, default=1, metavar="N", help="default: 1")
    add("--out", type=Path, metavar="FILE", help="also write the figures to this new CSV file")
    add_plugin(parser)


def run(args: Namespace) -> int:
    import torch

    from nesybench import registry
    from nesybench.speed import random_batch, time_module
    from nesybench.tables import csv_text
    from nesybench.training import Setup

    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        raise InputError(f"--out must name a new file in an existing folder, not {args.out}")
    device = Setup(args.device).torch_device()
    asked = registry.split_modules(args.modules or "")
    for name in asked:
        registry.module_class(registry.ModuleChoice.parse(name).name)
    torch.set_num_threads(args.threads)
    console, rows = make_console(), []
    for (spec, size, length), task in _cases(args).items():
        batch = random_batch(spec, size, length, device)
        names = asked or [n for n, kind in registry.modules().items() if kind.applies_to(spec)]
        span = "..".join(map(str, dict.fromkeys(length)))
        case = {"task": task, "batch": size, "length": span, "device": args.device}
        console.print(f"{task}: batch {size:,}, length {span}, on {args.device}", style="bold")
        with console.status("timing"):
            timed = [case | vars(time_module(name, spec, batch, args.backend)) for name in names]
        console.print(_table(timed))
        for row in timed:
            if row["status"] != "ok":
                print(f"{row['module']} {row['status']}: {row['reason']}", file=sys.stderr)
        rows += timed
    console.print("value: forward pass without gradients. step: loss and backward pass.")
    if args.out:
        args.out.write_text(csv_text(list(rows[0]) if rows else [], rows), encoding="utf-8")
    return int(any(row["status"] == "failed" for row in rows))


def _cases(args: Namespace) -> dict[tuple[Spec, int, tuple[int, int]], str]:
    """Each distinct (spec, batch size, length), with the name of the first task that has it."""
    from nesybench.logic import Spec
    from nesybench.tasks import load_suite

    if args.formula is not None:
        if args.tasks:
            raise InputError("--tasks chooses from a suite, so it can't go with --formula")
        return {(Spec(args.formula), args.batch or 64, args.length or _LENGTH): args.formula}
    patterns = args.tasks or ("*" if args.suite else _TASKS)
    cases: dict[tuple[Spec, int, tuple[int, int]], str] = {}
    for task in load_suite(args.suite or _SUITE).select(patterns):
        case = task.spec, args.batch or task.batch_size, args.length or task.length
        cases.setdefault(case, task.name)
    return cases


def _table(rows: list[dict[str, Any]]) -> Table:
    from rich import box
    from rich.table import Column, Table

    figures = ("gates", "compile s", "value ms", "step ms")
    table = Table(
        Column("module", style="bold", overflow="fold"),
        "back end",
        *(Column(name, justify="right") for name in figures),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for row in rows:
        shown = row | {"backend": row["backend"] or row["status"]}
        table.add_row(
            *("-" if shown[k] is None else form.format(shown[k]) for k, form in _HEADINGS.items())
        )
    return table
