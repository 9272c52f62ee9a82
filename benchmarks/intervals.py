"""The interval logic on one core: a step of each of the paper's tasks, and a million pairs.

python benchmarks/intervals.py
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch
from rich.console import Console
from rich.table import Table

from nesybench import intervals
from nesybench.intervals.allen import DEFINITIONS
from nesybench.intervals.paper import PROBLEMS

STEP_TARGET_MS = 3  # on T1 to T3
PAIRS, PAIRS_TARGET_SECONDS = 1_000_000, 1
STEPS = 50


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The least processor time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    torch.set_num_threads(1)

    table = Table("task", "ms a step", "target", title="Constraints, backward pass and Adam")
    for name, build in PROBLEMS.items():
        problem = build()
        train = partial(intervals.maximise, problem.knowledge, [problem.unknown])
        train(steps=1)
        step = 1000 * seconds(partial(train, steps=STEPS), repeats) / STEPS
        table.add_row(name, f"{step:.2f}", "" if name == "T4" else f"< {STEP_TARGET_MS}")
    Console().print(table)

    corners = 15 * torch.rand(2, PAIRS, 4, generator=torch.Generator().manual_seed(0))
    single = corners.sort().values
    table = Table("relation", "float32", "float64", "target", title=f"Seconds for {PAIRS:,} pairs")
    for name in DEFINITIONS:
        relation = getattr(intervals, name)
        taken = [seconds(partial(relation, *pairs), repeats) for pairs in (single, single.double())]
        table.add_row(name, *(f"{each:.2f}" for each in taken), f"< {PAIRS_TARGET_SECONDS}")
    Console().print(table)


if __name__ == "__main__":
    main()
