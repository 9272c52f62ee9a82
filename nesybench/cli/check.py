"""`nesybench check`: does a module keep the contract?"""

from argparse import ArgumentParser, Namespace

from nesybench.cli.options import add_plugin, positive
from nesybench.text import make_console


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "modules", metavar="MODULE", help='a name with any options, as in "yager(p=2)", or A,B'
    )
    add_plugin(parser)
    parser.add_argument(
        "--formulas", type=positive, default=24, metavar="N", help="random formulas (default: 24)"
    )
    parser.add_argument("--seed", type=int, default=0, help="for formulas, traces and weights")
    parser.add_argument("--skip", default="", metavar="A,B", help="checks to leave out")


def run(args: Namespace) -> int:
    from nesybench.checks import run_checks
    from nesybench.registry import split_modules

    console = make_console()
    styles = {"passed": "", "failed": "red", "skipped": "dim"}
    skip = split_modules(args.skip)
    failed = False
    for module in split_modules(args.modules) or [args.modules]:
        with console.status("checking"):
            report = run_checks(module, formulas=args.formulas, seed=args.seed, skip=skip)
        for finding in report.findings:
            console.print(str(finding), style=styles[finding.status])
        console.print(report.verdict, style="bold")
        failed |= bool(report.failures)
    return int(failed)
