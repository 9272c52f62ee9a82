"""Time whole commands, start-up included.

    python benchmarks/runs.py [jobs] [resume] [commands]

jobs      `run quick` with `--jobs 2`, against one single-threaded worker
resume    `run` on a folder that already holds over 5,000 runs
commands  each command with empty caches of kernels and fonts (cold), and then again (warm)

Python's bytecode is cached throughout, as after an ordinary install. The run fails if a target is
missed.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nesybench.results import JOURNAL_FILE, TIMES, read_results

JOBS_SPEEDUP = 1.7
RESUME_RUNS, RESUME_SECONDS = 5_000, 5
HELP_SECONDS = 0.5

SMALL = "--tasks digits-set2-c4 --modules diffltlf-product"
# In this order, since some read what `run` wrote. {0} is "cold" or "warm".
COMMANDS = (
    "--help",
    "list",
    "new plugin-{0}",
    "check diffltlf-product",
    "audit quick",
    f"speed quick {SMALL}",
    "intervals --tasks T1",
    f"run quick {SMALL} --out run-{{0}}",
    "verify run-{0}",
    "leaderboard run-{0} --out board-{0}",
)


def clock(command: str, cache: str = "cache") -> float:
    """The seconds that `nesybench COMMAND` takes, with its caches in the folder `cache`."""
    environment = os.environ | {"XDG_CACHE_HOME": str(Path(cache).resolve())}
    environment.pop("NUMBA_CACHE_DIR", None)
    words = [sys.executable, "-m", "nesybench", *command.split()]
    start = time.perf_counter()
    done = subprocess.run(words, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"nesybench {command} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def verdict(figure: str, target: str, met: bool) -> bool:
    print(f"{figure} (target: {target}){'' if met else ' MISSED'}\n", flush=True)
    return met


def jobs() -> bool:
    clock("run quick --tasks digits-set2-c2 --epochs 1 --out warm-up")
    seconds = {n: clock(f"run quick --jobs {n} --threads 1 --out jobs-{n}") for n in (1, 2)}
    tables = {n: read_results(f"jobs-{n}") for n in seconds}
    one, two = (table.drop(columns=[*TIMES, "jobs", "source"]) for table in tables.values())
    if not one.equals(two) or set(tables[2].jobs) != {2}:
        sys.exit("--jobs 2 gave other rows than one worker, or this machine has only one core")
    print(f"{'jobs':>4}{'runs':>6}{'s':>7}{'in training steps':>19}")
    for n, table in tables.items():
        print(f"{n:4}{len(table):6}{seconds[n]:7.1f}{table.train_seconds.sum() / n:19.1f}")
    speedup = seconds[1] / seconds[2]
    return verdict(f"--jobs 2: {speedup:.2f}x", f"{JOBS_SPEEDUP}x", speedup >= JOBS_SPEEDUP)


def resume() -> bool:
    """The folder holds copies of real runs, curves included, under other seeds."""
    command = "run quick --modules diffltlf-product,supervised --out resume"
    clock(command)
    journal = Path("resume", JOURNAL_FILE)
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    seeds = RESUME_RUNS // len(records) + 1
    copies = [r | {"row": r["row"] | {"seed": n}} for n in range(seeds) for r in records]
    journal.write_text(stored := "".join(f"{json.dumps(copy)}\n" for copy in copies))
    before = os.times()
    seconds = clock(f"{command} --seeds {seeds}")
    processor = sum(os.times()[2:4]) - sum(before[2:4])
    if journal.read_text() != stored or len(read_results("resume")) != len(copies):
        sys.exit("resuming trained a run again, or lost one")
    figure = f"resuming {len(copies):,} runs: {seconds:.1f} s, {processor:.1f} s of CPU"
    return verdict(figure, f"under {RESUME_SECONDS} s", seconds < RESUME_SECONDS)


def commands() -> bool:
    # These two write the bytecode of the libraries.
    clock(f"run quick {SMALL} --epochs 1 --out first")
    clock("leaderboard first --out first-board")
    print(f"{'command':14}{'cold s':>8}{'warm s':>8}")
    slowest = {}
    for command in COMMANDS:
        name = command.split()[0]
        cold, warm = (clock(command.format(state), f"cache-{name}") for state in ("cold", "warm"))
        print(f"{name:14}{cold:8.2f}{warm:8.2f}", flush=True)
        slowest[name] = max(cold, warm)
    seconds = slowest["--help"]
    return verdict(f"--help: {seconds:.2f} s", f"under {HELP_SECONDS} s", seconds < HELP_SECONDS)


def main() -> int:
    parts = {part.__name__: part for part in (jobs, resume, commands)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    chosen = parser.parse_args().parts or parts
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            os.environ["PYTHONPYCACHEPREFIX"] = str(Path(folder, "bytecode"))
        met = [parts[name]() for name in chosen]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
