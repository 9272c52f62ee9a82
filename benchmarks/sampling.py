"""Time and memory of generating sequences, and the exact sampler against rejection sampling.

python benchmarks/sampling.py
"""

import time
import timeit
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from rich.console import Console
from rich.table import Table

from nesybench.tasks import Task, generate, load_suite
from nesybench.tasks.symbols import sample_symbols

TARGET_SECONDS = 5  # for 10,000 sequences of length 200
REJECTION_SECONDS = 3


def on_digits(suite: str, name: str) -> Task:
    (task,) = load_suite(suite).select([name])
    return replace(task, streams=tuple(replace(s, images="digits") for s in task.streams))


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, repeat=3, number=1))


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def rejection(task: Task) -> tuple[float, bool]:
    """Seconds for uniform draws to fill both labels, at the rate seen in a few seconds, and
    whether that is only a lower bound because the rarer label never came up."""
    rng, natural = np.random.default_rng(0), replace(task, labels="natural")
    counts, start = np.zeros(2), time.process_time()
    while (spent := time.process_time() - start) < REJECTION_SECONDS:
        counts += np.bincount(sample_symbols(natural, rng)[2], minlength=2)
    return spent * task.sequences / 2 / max(counts.min(), 1), not counts.min()


def main() -> None:
    set1 = on_digits("formula-complexity", "mnist-set1-c8")
    tasks = {
        "c8, natural": on_digits("sequence-length", "mnist-c8-len200"),
        "set1-c8, balanced": replace(set1, labels="balanced"),
        "relational 1, balanced": on_digits("relational", "digits-task1"),
    }
    title = f"generate() on one core; the target is {TARGET_SECONDS} s for 10,000 x 200"
    table = Table("task", "sequences", "length", "seconds", "ns/image", "peak MB", title=title)
    for name, base in tasks.items():
        for count, length in ((1000, 200), (10_000, 200), (1000, 2000)):
            work = partial(generate, replace(base, sequences=count, length=(length, length)), 0)
            taken, images = seconds(work), count * length * len(base.streams)
            figures = f"{taken:.2f}", f"{1e9 * taken / images:.0f}", f"{peak_megabytes(work):.0f}"
            table.add_row(name, f"{count:,}", f"{length:,}", *figures)
    Console().print(table)

    title = "1,000 balanced traces of set1-c8"
    table = Table("length", "exact, seconds", "rejection, projected", "ratio", title=title)
    for length in (10, 20, 50, 200):
        task = replace(set1, labels="balanced", length=(length, length))
        ours = seconds(partial(sample_symbols, task, np.random.default_rng(0)))
        theirs, is_bound = rejection(task)
        over = "> " * is_bound
        table.add_row(
            str(length), f"{ours:.3f}", f"{over}{theirs:.3f}", f"{over}{theirs / ours:,.0f}x"
        )
    Console().print(table)


if __name__ == "__main__":
    main()
