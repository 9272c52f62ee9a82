"""The table that ends `nesybench run`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean, stdev

from rich import box
from rich.table import Column, Table

from nesybench.results import Row, has_collapsed

_ACCURACIES = {
    "image_accuracy": "image",
    "unseen_image_accuracy": "unseen",
    "sequence_accuracy": "sequence",
    "majority_accuracy": "majority",
}
LEGEND = """\
Accuracies are in %, as means over seeds. The score is `image`: the test images
that are classified correctly. `unseen` is the same on images kept from
training. `sequence` is the labels predicted correctly, and `majority` what a
constant answer scores. Logic time is per epoch. *: collapsed, that is, nearer
to chance than to 100%. `supervised` is a ceiling, trained on image labels."""


def summary_table(rows: Iterable[Row]) -> Table:
    """Means over the seeds that finished, task by task, with the best image accuracy first."""
    tasks: defaultdict[str, defaultdict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        settings = f" ({row['settings']})" if row["settings"] else ""
        tasks[row["task"] + settings][row["module"]].append(row)
    numbers = [*_ACCURACIES.values(), "logic ms"]
    table = Table(
        Column("task / module", overflow="fold"),
        *(Column(name, justify="right", no_wrap=True) for name in numbers),
        Column("runs", overflow="fold"),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for task, modules in tasks.items():
        table.add_row(task, style="bold")
        for module, runs in sorted(modules.items(), key=lambda item: -_score(item[1])):
            scores = _values(runs, "image_accuracy")
            mark = " *" if scores and has_collapsed(fmean(scores), runs[0]["classes"]) else ""
            table.add_row(f"  {module}{mark}", *_cells(runs))
    return table


def _values(runs: list[Row], column: str) -> list[float]:
    return [row[column] for row in runs if row["status"] == "ok" and row.get(column) is not None]


def _score(runs: list[Row]) -> float:
    return fmean(_values(runs, "image_accuracy") or _values(runs, "sequence_accuracy") or [-1])


def _cells(runs: list[Row]) -> list[str]:
    cells = []
    for column in _ACCURACIES:
        values = _values(runs, column)
        cells.append(f"{100 * fmean(values):.1f}" if values else "-")
        if column == "image_accuracy" and len(values) > 1:
            cells[-1] += f" ±{100 * stdev(values):4.1f}"
    times = _values(runs, "logic_seconds_per_epoch")
    statuses = Counter(row["status"] for row in runs)
    return [
        *cells,
        f"{1000 * fmean(times):.1f}" if times else "-",
        ", ".join(f"{count} {status}" for status, count in sorted(statuses.items())),
    ]
