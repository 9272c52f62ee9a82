"""Logic time beside the paper's Algorithm 1: loss and backward pass, batch 64, one thread.

Runs every distinct formula and length of the paper's two suites, then random formulas. Each cell
gives milliseconds, and how many times faster than eager Algorithm 1 that is. On CUDA each module is
timed twice: called eagerly, and replayed as a graph, which is how the trainer runs it.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Iterator
from fnmatch import fnmatchcase
from random import Random
from statistics import geometric_mean

import torch

from algorithm1 import SEMANTICS, Algorithm1
from nesybench import InputError, Spec, Unsupported, create_module
from nesybench.logic import random_formula
from nesybench.registry import split_modules
from nesybench.speed import captured, logic_step, random_batch, time_calls
from nesybench.tasks import load_suite
from nesybench.training import Setup

BATCH = 64
MODULES = {"cpu": "diffltlf-product,nesya,nesya-sdd,fuzzya,exact-pmi", "cuda": "diffltlf-product"}
RANDOM_FORMULAS = {"cpu": 12, "cuda": 3}  # on a GPU, each one is a kernel to compile

# The least speed-up over Algorithm 1, by module pattern and tasks.
TARGETS = {
    "cpu": [
        ("diffltlf-*", "slowest paper task", 2.5),
        ("diffltlf-*", "paper geometric mean", 10),
        ("diffltlf-*", "random geometric mean", 10),
        ("diffltlf-*", "c8-len200", 50),
        ("nesya*", "set2-c8", 1 / 4),
        ("nesya*", "c8-len200", 8),
        ("fuzzya", "set2-c8", 1 / 4),
        ("fuzzya", "c8-len200", 4 / 3),
    ],
    "cuda": [("diffltlf-*", "slowest paper task", 3), ("diffltlf-*", "c8-len200", 100)],
}
PMI_OVER_NESYA = 10

type Case = tuple[str, Spec, tuple[int, int]]
type Column = dict[str, float]


def cases(random_formulas: int) -> Iterator[Case]:
    """The Fashion-MNIST tasks repeat MNIST's formulas, so they are left out."""
    for suite in ("formula-complexity", "sequence-length"):
        for task in load_suite(suite).select("mnist-*"):
            yield task.name.removeprefix("mnist-"), task.spec, task.length
    rng, atoms = Random(0), [f"p{index}" for index in range(8)]
    for index in range(random_formulas):
        formula = random_formula(rng, atoms, rng.randint(8, 40))
        length = [(2, 10), (20, 20), (100, 100)][index % 3]
        yield f"random{index}-len{length[1]}", Spec(formula, atoms), length


def semantics_of(module: str) -> str:
    name = module.removeprefix("diffltlf-")
    return name if name in SEMANTICS else "product"


def measure(case: Case, modules: list[str], seconds: float, device: torch.device) -> Column:
    """Seconds per step, for each module and for Algorithm 1 under each semantics in use."""
    name, spec, length = case
    batch = random_batch(spec, BATCH, length, device)
    calls = {
        semantics: logic_step(Algorithm1(spec, semantics).to(device), batch)
        for semantics in {"product", *map(semantics_of, modules)}
    }
    for module in modules:
        if name.startswith("random") and not module.startswith("diffltlf"):
            continue  # an automaton's size, and so its time, is arbitrary there
        try:
            calls[module] = logic_step(create_module(module, spec).to(device), batch)
        except Unsupported:
            continue
        if device.type == "cuda":
            try:
                calls[f"{module} graph"] = captured(calls[module], device)
            except RuntimeError as error:
                print(f"{module} can't be captured: {str(error).splitlines()[0]}", file=sys.stderr)
    # With one thread, processor time is the elapsed time less what other programs took.
    clock = time.perf_counter if device.type == "cuda" else time.process_time
    return time_calls(calls, seconds, device, clock)


def summarised(ratios: Column) -> Column:
    """The ratios by task, and over the paper's tasks and the random ones."""
    summary = dict(ratios)
    if paper := [ratio for task, ratio in ratios.items() if not task.startswith("random")]:
        summary |= {"slowest paper task": min(paper), "paper geometric mean": geometric_mean(paper)}
    if drawn := [ratio for task, ratio in ratios.items() if task.startswith("random")]:
        summary["random geometric mean"] = geometric_mean(drawn)
    return summary


def print_targets(ratios: dict[str, Column], device: str) -> None:
    def line(column: str, what: str, value: float, target: str, met: bool) -> None:
        print(f"{column:28}{what:26}{value:8.1f}x  target {target:9}{'met' if met else 'MISSED'}")

    print()
    for column, by_task in ratios.items():
        summary = summarised(by_task)
        for pattern, what, least in TARGETS[device]:
            if fnmatchcase(column, pattern) and what in summary:
                line(column, what, summary[what], f">= {least:.3g}", summary[what] >= least)
    nesya, pmi = ratios.get("nesya", {}), ratios.get("exact-pmi", {})
    if shared := nesya.keys() & pmi.keys():
        worst = max(nesya[task] / pmi[task] for task in shared)
        target = f"<= {PMI_OVER_NESYA}"
        line("exact-pmi", "most time over nesya's", worst, target, worst <= PMI_OVER_NESYA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", help=f"default: {MODULES}")
    parser.add_argument("--tasks", default="*", help="patterns, such as 'set2-c8,c8-*,random*'")
    parser.add_argument("--device", choices=list(MODULES), default="cpu")
    parser.add_argument("--seconds", type=float, default=0.1, help="spent timing each cell")
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Synchronization debug mode")
    device = Setup(args.device).torch_device()
    modules = split_modules(args.modules or MODULES[args.device])
    kinds = ("", " graph") if args.device == "cuda" else ("",)
    columns = {module + kind: semantics_of(module) for module in modules for kind in kinds}
    patterns = [pattern.removeprefix("mnist-") for pattern in args.tasks.split(",")]
    chosen = [
        case
        for case in cases(RANDOM_FORMULAS[args.device])
        if any(fnmatchcase(case[0], pattern) for pattern in patterns)
    ]
    if not chosen:
        raise InputError(f"no task matches {args.tasks!r}")

    width = max(16, *map(len, columns)) + 2
    print(f"{'task':16}{'Algorithm 1':>12}", *(f"{column:>{width}}" for column in columns), sep="")
    ratios: dict[str, Column] = {column: {} for column in columns}
    for case in chosen:
        times, cells = measure(case, modules, args.seconds, device), dict.fromkeys(columns, "-")
        for column in columns.keys() & times.keys():
            ratio = ratios[column][case[0]] = times[columns[column]] / times[column]
            cells[column] = f"{times[column] * 1e3:.3f}{ratio:7.1f}x"
        row = "".join(f"{cell:>{width}}" for cell in cells.values())
        print(f"{case[0]:16}{times['product'] * 1e3:12.3f}{row}", flush=True)
    print_targets(ratios, args.device)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
