"""`nesybench list`: the modules, suites and tasks on offer."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from nesybench.cli.options import add_plugin
from nesybench.errors import InputError
from nesybench.text import make_console

if TYPE_CHECKING:
    from rich.table import Table

    from nesybench.tasks import Suite

_NAMED_TASKS = 3


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "suite", nargs="?", metavar="SUITE", help="its tasks and formulas; or `modules`, `suites`"
    )
    add_plugin(parser)


def run(args: Namespace) -> int:
    from nesybench.tasks import load_suite

    console = make_console()
    if args.suite in (None, "modules"):
        console.print(_modules())
    if args.suite in (None, "suites"):
        console.print(_suites())
    if args.suite not in (None, "modules", "suites"):
        console.print(_tasks(load_suite(args.suite)))
    return 0


def _table(names: str, description: str) -> Table:
    from rich import box
    from rich.table import Column, Table

    return Table(
        Column(names, style="bold", no_wrap=True),
        Column(description, overflow="fold"),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )


def _modules() -> Table:
    import inspect
    import sys

    from nesybench import registry

    table = _table("module", "description (options)")
    modules = registry.modules()
    for name, kind in modules.items():
        text = getattr(sys.modules.get(kind.__module__), "__doc__", None) or kind.__doc__ or ""
        summary = " ".join(text.strip().partition("\n\n")[0].split())
        family = sum(other.__module__ == kind.__module__ for other in modules.values()) > 1
        summary += f" Variant: {kind.__name__}." * family
        options = ", ".join(
            option.name if option.default is option.empty else f"{option.name}={option.default!r}"
            for option in list(inspect.signature(kind).parameters.values())[1:]
        )
        table.add_row(name, f"{summary} ({options})" if options else summary)
    table.add_row(registry.SUPERVISED, "The ceiling: the same network trained on image labels.")
    return table


def _suites() -> Table:
    from nesybench import registry
    from nesybench.tasks import load_suite

    table = _table("suite", "description and tasks")
    for name in registry.suites():
        try:
            suite = load_suite(name)
        except InputError as error:
            table.add_row(name, f"Can't be read: {error}\n")
            continue
        facts = f"version {suite.version}, tasks: {len(suite.tasks)}, seeds: {suite.seeds}"
        names = ", ".join(task.name for task in suite.tasks[:_NAMED_TASKS])
        if len(suite.tasks) > _NAMED_TASKS:
            names += f", ... (`nesybench list {name}` has them all)"
        table.add_row(name, f"{suite.description} ({facts})\n{names}\n".lstrip())
    return table


def _tasks(suite: Suite) -> Table:
    from nesybench.tasks import readings

    table = _table(suite.name, suite.description)
    for task in suite.tasks:
        spec = task.spec
        streams = ", ".join(f"{s.name}: {s.classes} of {s.images}" for s in task.streams)
        length = "..".join(map(str, dict.fromkeys(task.length)))
        labels = "recorded" if task.recorded else task.labels
        lines = [
            spec.relations.text if spec.relations else str(spec.formula),
            *(f"{name} = {predicate.text}" for name, predicate in spec.predicates.items()),
            streams,
            *readings(task),
            f"{task.sequences:,} sequences of length {length}, {labels} labels, "
            f"{task.perception}, {task.epochs} epochs\n",
        ]
        table.add_row(task.name, "\n".join(lines))
    return table
