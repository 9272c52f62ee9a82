"""`nesybench intervals`: the four tasks of the ILTN paper."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nesybench.cli.options import positive
from nesybench.errors import unknown
from nesybench.text import make_console, split_names


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--tasks", metavar="A,B", help="some of T1, T2, T3 and T4 (default: all)")
    parser.add_argument(
        "--steps", type=positive, metavar="N", help="steps of Adam (default: the paper's)"
    )
    parser.add_argument(
        "--last-step", action="store_true", help="report the last step, and not the best point"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("results/intervals"),
        metavar="DIR",
        help="where to write intervals.png and intervals.svg (default: %(default)s)",
    )


def run(args: Namespace) -> int:
    from rich.table import Column, Table

    from nesybench.intervals.paper import PROBLEMS, solve
    from nesybench.intervals.plot import plot_solutions

    names = dict.fromkeys(PROBLEMS if args.tasks is None else split_names(args.tasks.upper()))
    for name in names:
        if name not in PROBLEMS:
            raise unknown("task", name, PROBLEMS)
    args.out.mkdir(parents=True, exist_ok=True)

    console = make_console()
    numbers = [Column(title, justify="right") for title in ("start", "truth", "steps", "ms/step")]
    table = Table("task", "constraint", *numbers, box=None)
    solutions = []
    for name in names:
        with console.status(f"Training {name}"):
            solution = solve(name, args.steps, keep_best=not args.last_step)
        solutions.append(solution)
        cost = [f"{solution.steps:,}", f"{1000 * solution.seconds / solution.steps:.2f}"]
        for index, (constraint, truth) in enumerate(solution.truths.items()):
            cells = [constraint, f"{solution.truths_before[constraint]:.3f}", f"{truth:.3f}"]
            table.add_row(*(["", *cells] if index else [name, *cells, *cost]))
    console.print(table, "")
    for solution in solutions:
        learned = ", ".join(f"{number:.4f}" for number in solution.end)
        console.print(f"{solution.name}: {solution.problem.symbol} = {learned}")

    figure = plot_solutions(solutions)
    for kind in ("png", "svg"):
        figure.savefig(args.out / f"intervals.{kind}", dpi=130)
    console.print(f"\nPlots: {args.out / 'intervals.png'} (and .svg)")
    return 0
