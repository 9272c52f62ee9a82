"""The command line. A command's file imports nothing heavy until the command runs."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from difflib import get_close_matches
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
    "predict": "apply a trained network to image files",
    "audit": "say what a suite's labels can identify",
    "speed": "time logic modules alone, with no training",
    "intervals": "run the four Interval Logic Tensor Network tasks",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("nesybench", import_module("importlib.metadata").version("nesybench"))
        parser.exit()


def _advice(word: str, args: argparse.Namespace) -> str:
    if word.partition("=")[0] == "--seed" and "seeds" in args:
        return "; --seeds 3 runs seeds 0 to 2, and --seeds 3..3 seed 3 alone"
    if word.startswith("-"):
        flags = [f"--{name.replace('_', '-')}" for name in vars(args)]
        return "".join(f"; did you mean {flag}?" for flag in get_close_matches(word, flags, n=1))
    return "; a list takes commas and no spaces, as in --modules a,b"


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when all went well, 1 when a run or check failed, 2 for bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="nesybench", description="Measure temporal neurosymbolic learning."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        # An abbreviation would take `--seed 42` for `--seeds 42`.
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            command = import_module(f"nesybench.cli.{'listing' if name == 'list' else name}")
            command.configure(subparser)
    args, extra = parser.parse_known_args(words)
    if extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}{_advice(extra[0], args)}")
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
