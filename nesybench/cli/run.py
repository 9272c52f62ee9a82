"""`nesybench run`: train modules on a suite."""

import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path

from nesybench.cli.options import add_data_dir, add_plugin, positive
from nesybench.text import make_console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", help="a suite's name, or a TOML file")
    add_plugin(parser)
    add_data_dir(parser)

    add = parser.add_argument_group("what to run").add_argument
    add("--tasks", metavar="A,B", help="names or patterns such as 'digits-*' (default: all)")
    add("--modules", metavar="A,B", help="such as 'nesya,yager(p=2)' (default: all that apply)")
    add("--seeds", metavar="N", help="seeds 0..N-1, or a range such as 100..104 (default: suite's)")
    add("--epochs", type=positive, metavar="N", help="instead of the suite's; never pooled with it")
    add("--validation", action="store_true", help="score on a slice of the training data")
    add("--shard", metavar="I/N", help="only the I-th of N shares of the runs")

    add = parser.add_argument_group("how to run it").add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--backend", metavar="NAME", help="torch, numba or triton (default: the fastest)")
    add("--precision", choices=["float32", "bfloat16"], default="float32", help="of the network")
    add("--jobs", metavar="N", help="runs at a time, or 'all' (default: 1; on Ray, all)")
    add("--threads", type=positive, metavar="N", help="for each run (default: cores / jobs)")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster; 'local' starts a private one")
    add("--time-limit", type=float, metavar="SECONDS", help="a run that takes longer fails")

    add = parser.add_argument_group("what to keep").add_argument
    add("--out", type=Path, metavar="DIR", help="the results folder (default: results/SUITE)")
    add("--save-weights", action="store_true", help="also store each trained network")


def prepared(args: Namespace) -> AbstractContextManager[None]:
    """For one run at a time, start-up is a large share of a small command."""
    from nesybench.runs.launch import head_start
    from nesybench.runs.resources import share_machine

    if args.jobs or args.ray or args.device != "cpu" or "torch" in sys.modules:
        return nullcontext()
    _, threads = share_machine("cpu", 1, args.threads, 1, print)
    return head_start(threads)


def run(args: Namespace) -> int:
    from nesybench.runs.store import FAILURES_FILE
    from nesybench.runs.suite import Options, carry_out
    from nesybench.runs.summary import LEGEND, summary_table

    options = Options(**{field.name: getattr(args, field.name) for field in fields(Options)})
    # A scheduler's SIGTERM takes the path of Ctrl-C, which leaves results.csv current.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        records, table = carry_out(args.suite, options, make_console(stderr=True))
    except KeyboardInterrupt:
        print("Finished runs are stored, and the same command continues.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, earlier)
    console = make_console()
    console.print(summary_table(record.row for record in records))
    console.print(LEGEND)
    console.print(f"Results: {table}")
    for record in records if options.save_weights else ():
        if record.weights_file:
            console.print(f"Weights: {table.parent / record.weights_file}")
    if failures := sum(record.status == "failed" for record in records):
        console.print(f"{failures:,} of {len(records):,} runs failed; see the column 'reason'.")
        if (log := table.parent / FAILURES_FILE).exists():
            console.print(f"Tracebacks: {log}")
    return 1 if failures else 0
