"""The command line. A command's file imports nothing heavy until the command runs."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from io import TextIOWrapper

from nesybench.errors import InputError

_COMMANDS = {
    "list": "show the modules, suites and tasks",
    "run": "train modules on a suite and write results.csv",
    "leaderboard": "build tables, plots and a page from results",
    "new": "write a plugin to start from",
    "check": "test whether a module keeps the contract",
    "verify": "test whether results replay",
    "audit": "say what a suite's labels can identify",
    "speed": "time logic modules alone, with no training",
    "intervals": "run the four Interval Logic Tensor Network tasks",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when all went well, 1 when a run or check failed, 2 for bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="nesybench", description="Measure temporal neurosymbolic learning."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            command = import_module(f"nesybench.cli.{'listing' if name == 'list' else name}")
            command.configure(subparser)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal's encoding has ±
    try:
        with getattr(command, "prepared", nullcontext)(args):
            for file in getattr(args, "plugin", ()):
                import_module("nesybench.registry").load_plugin(file)
            return int(command.run(args))
    except InputError as error:
        print(f"nesybench: error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"nesybench: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("nesybench: interrupted", file=sys.stderr)
        return 130
