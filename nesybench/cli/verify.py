"""`nesybench verify`: test whether results replay."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nesybench.cli.options import add_data_dir, add_plugin, positive
from nesybench.errors import InputError
from nesybench.text import make_console

_SAMPLE = 5
_TOLERANCE = 0.03


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", type=Path, metavar="RESULTS", help="results files, or folders of them"
    )
    parser.add_argument(
        "--suite",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="the TOML file of a suite that is not installed; may be repeated",
    )
    add_plugin(parser)
    add_data_dir(parser)

    group = parser.add_argument_group("what to replay")
    add = group.add_mutually_exclusive_group().add_argument
    add("--sample", type=positive, metavar="N", help=f"rows drawn at random (default: {_SAMPLE})")
    add("--all", action="store_true", help="every row")
    add("--no-train", action="store_true", help="none: only the other checks, and no download")
    add = group.add_argument
    add("--sample-seed", type=int, metavar="N", help="draw the same sample again")
    add("--tasks", metavar="A,B", help="only rows of these tasks: names or patterns")
    add("--modules", metavar="A,B", help="only rows of these modules: names or patterns")

    add = parser.add_argument_group("how to replay it").add_argument
    add("--device", choices=["cpu", "cuda"], help="default: each row's own, or else the CPU")
    add("--jobs", type=positive, default=1, metavar="N", help="replays at a time (default: 1)")
    add(
        "--tolerance",
        type=float,
        default=_TOLERANCE,
        metavar="X",
        help="for the image accuracies of rows from another machine; twice that for sequence "
        "accuracy, four times for balanced accuracy (default: %(default)s)",
    )


def run(args: Namespace) -> int:
    if not 0 <= args.tolerance < 1:
        raise InputError(f"the tolerance is a fraction from 0 to below 1, not {args.tolerance}")

    from nesybench.verify import Replay, verify

    plan = Replay(
        sample=None if args.all else args.sample or _SAMPLE,
        sample_seed=args.sample_seed,
        tasks=args.tasks,
        modules=args.modules,
        device=args.device,
        jobs=args.jobs,
        tolerance=args.tolerance,
    )
    consoles = make_console(), make_console(stderr=True)
    sound = verify(
        args.results, args.suite, args.data_dir, None if args.no_train else plan, *consoles
    )
    return 0 if sound else 1
