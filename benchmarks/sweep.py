"""How each module's time and memory grow with the batch, the length and the constraints.

The formulas are DECLARE constraints drawn at random, each over two atoms of its own. One size
changes at a time, from batch 64, length 20 and 2 constraints. Each point runs on one thread in a
forked process, and gives processor time and the peak memory that its calls add.
"""

import argparse
import math
import resource
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import get_context
from random import Random
from typing import NamedTuple

import psutil
import torch

from nesybench import Spec, Unsupported, create_module, registry
from nesybench.speed import logic_step, random_batch, time_calls

USUAL = {"batch": 64, "length": 20, "constraints": 2}
# Growth is judged from each axis's second size to its third, which is ten times as large.
AXES = {
    "batch": (1, 64, 640, 4_096),
    "length": (2, 200, 2_000, 10_000),
    "constraints": (1, 4, 40, 1_000),
}
TEMPLATES = ("response", "chain_response", "not_succession", "alternate_response", "choice")
RELATIONS = ("before", "meets", "overlaps", "during")
LEAST_MB = 5  # below this, a reading is mostly the allocator's own
MOST_BYTES = 3 << 30


class Point(NamedTuple):
    value_ms: float
    step_ms: float
    megabytes: float
    work: int
    """Batch x length x gates, with constraints in place of gates for a plain PyTorch module."""


def spec_for(module: str, constraints: int) -> Spec:
    def drawn(names: tuple[str, ...]) -> str:
        rng = Random(1)
        return " & ".join(f"{rng.choice(names)}(a{k}, b{k})" for k in range(constraints))

    spec = Spec(drawn(TEMPLATES))
    applies = registry.module_class(registry.ModuleChoice.parse(module).name).applies_to
    return spec if applies(spec) else Spec(relations=drawn(RELATIONS))


def measure(name: str, limit: int, batch: int, length: int, constraints: int) -> Point | str:
    memory = psutil.Process().memory_info
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    resource.setrlimit(resource.RLIMIT_AS, (memory().vms + MOST_BYTES,) * 2)
    try:
        module = create_module(name, spec_for(name, constraints))
        for gradients in (False, True):
            logic_step(module, random_batch(module.spec, 2, (2, 2)), gradients)()
        given = random_batch(module.spec, batch, (length, length))
        before = memory().rss
        calls = {gradients: logic_step(module, given, gradients) for gradients in (False, True)}
        # Under a CPU limit, Linux advances the process's clock by whole ticks only.
        seconds = time_calls(calls, 0.03, clock=time.thread_time)
    except Unsupported:
        return "unsupported"
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "allocate memory" not in str(error):
            raise
        return f"over {MOST_BYTES >> 30} GiB"
    added = max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before, 0)
    work = batch * length * (module.gates_per_instant or constraints)
    return Point(seconds[False] * 1e3, seconds[True] * 1e3, added / 1e6, work)


def along(name: str, axis: str, limit: int) -> list[Point | str]:
    """A point for each size. Once one is out of reach, the larger ones are not tried."""
    points: list[Point | str] = []
    for size in AXES[axis]:
        if points and isinstance(points[-1], str):
            points.append("-")
            continue
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            try:
                points.append(pool.submit(measure, name, limit, **USUAL | {axis: size}).result())
            except BrokenExecutor:
                points.append(f"ended (limit {limit} s)")
    return points


def growth(usual: Point | str, large: Point | str) -> str:
    """The growth of the step's time and memory, over that of the work."""
    if isinstance(usual, str) or isinstance(large, str):
        return f"{'-':>7}{'-':>8}"
    work = large.work / usual.work
    memory = max(large.megabytes, LEAST_MB) / max(usual.megabytes, LEAST_MB)
    return f"{large.step_ms / usual.step_ms / work:7.2f}{memory / work:8.2f}"


def cell(point: Point | str) -> str:
    def figure(ms: float) -> str:
        return f"{ms:.{max(0, 1 - math.floor(math.log10(ms)))}f}"

    if isinstance(point, str):
        return point
    return f"{figure(point.value_ms)} / {figure(point.step_ms)} / {point.megabytes:.0f}"


def sweep_modules(names: list[str], axes: list[str], limit: int) -> None:
    torch.set_num_threads(1)
    for name in names:  # the forks then find every kernel and library loaded
        module = create_module(name, spec_for(name, 1))
        logic_step(module, random_batch(module.spec, 2, (2, 2)))()
    print("Cells: ms without gradients / ms with loss and backward pass / MB.")
    print("Last two: growth over that of the work, from the second size to the third. Target: <= 1")
    for axis in axes:
        sizes = "".join(f"{size:>20,}" for size in AXES[axis])
        print(f"\n{axis:21}{sizes}{'time':>7}{'memory':>8}")
        for name in names:
            points = along(name, axis, limit)
            cells = "".join(f"{cell(point):>20}" for point in points)
            print(f"{name:21}{cells}{growth(points[1], points[2])}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", default="", help="default: all")
    parser.add_argument("--axis", choices=list(AXES), action="append", help="default: all")
    parser.add_argument("--limit", type=int, default=8, help="processor seconds for each point")
    args = parser.parse_args()
    names = registry.split_modules(args.modules) or list(registry.modules())
    sweep_modules(names, args.axis or list(AXES), args.limit)


if __name__ == "__main__":
    main()
