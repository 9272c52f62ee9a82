"""Time from a formula to its automaton and written guards, by each translator.

    python benchmarks/compile.py

Each figure comes from a fresh process, so MONA's includes importing ltlf2dfa. `default` is MONA
with the built-in translator behind it. The run fails if a paper formula takes 0.5 s or more.
"""

import resource
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from nesybench.automata import compile_automaton, edges_of
from nesybench.errors import Unsupported
from nesybench.logic import Formula, parse

TARGET_SECONDS = 0.5

type Case = tuple[Formula, tuple[str, ...] | None]


def paper_cases() -> dict[str, Case]:
    from nesybench.tasks import load_suite

    tasks = [
        *load_suite("formula-complexity").select(["mnist-*"]),
        *load_suite("sequence-length").select(["*-len20"]),
    ]
    return {task.name: (task.spec.formula, task.spec.atoms) for task in tasks}


def large_cases() -> dict[str, Case]:
    def conjunction(constraint: str, count: int) -> str:
        return " & ".join(constraint.format(i=i) for i in range(count))

    texts = {f"{n} responses": conjunction("G(a{i} -> F b{i})", n) for n in (10, 12, 30, 1000)}
    texts["1000 exclusions"] = conjunction("G(a{i} -> !b{i})", 1000)
    texts["40 nested untils"] = " U ".join(f"a{i}" for i in range(40))
    texts["a delay of 30"] = f"G(a -> {'X ' * 30}b)"
    return {name: (parse(text), None) for name, text in texts.items()}


def in_fresh_process[T](function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(case: Case, translator: str | None, guards: bool) -> tuple[str, float, float]:
    """The automaton's size, the seconds, and the peak megabytes of this process or of MONA."""
    start = time.perf_counter()
    try:
        automaton = compile_automaton(*case, translator)
        size = f"{len(automaton.states)} states, "
        size += f"{len(edges_of(automaton))} edges" if guards else f"{len(automaton.nodes)} nodes"
    except Unsupported:
        size = "unsupported"
    seconds = time.perf_counter() - start
    processes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return size, seconds, max(resource.getrusage(who).ru_maxrss for who in processes) / 1024


def table(cases: dict[str, Case], translators: list[str | None], guards: bool) -> float:
    """Prints a row for each case, and returns the longest time."""
    print(f"{'':20}{'automaton':26}" + "".join(f"{t or 'default':>20}" for t in translators))
    slowest = 0.0
    for name, case in cases.items():
        runs = [in_fresh_process(measure, case, t, guards) for t in translators]
        sizes = " / ".join(dict.fromkeys(size for size, _, _ in runs))
        cells = "".join(f"{seconds:10.3f} s{peak:5.0f} MB" for _, seconds, peak in runs)
        print(f"{name:20}{sizes:26}{cells}", flush=True)
        slowest = max(slowest, *(seconds for _, seconds, _ in runs))
    return slowest


def main() -> int:
    mona = shutil.which("mona")
    # Suites import torch, and a child starts with its parent's peak memory on record.
    paper = in_fresh_process(paper_cases)
    slowest = table(paper, ["built-in", "mona"] if mona else ["built-in"], guards=True)
    print(f"slowest: {slowest:.3f} s, {slowest / TARGET_SECONDS:.2f} of the target\n")
    table(large_cases(), ["built-in", None] if mona else ["built-in"], guards=False)
    return int(slowest >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
