"""Time `nesybench audit` on each standard suite, start-up included.

    python benchmarks/audit.py [SUITE ...]

The run fails if a suite takes a minute, or if any answer about a paper's task is "unknown".
"""

import argparse
import resource
import subprocess
import sys
import time

from nesybench import registry

TARGET_SECONDS = 60
PAPER_SUITES = ("formula-complexity", "sequence-length")


def audit(suite: str) -> tuple[list[list[str]], float, float]:
    """The words of each task's line, then the seconds on the clock and on the processor."""
    start, before = time.perf_counter(), processor_seconds()
    command = [sys.executable, "-m", "nesybench", "audit", suite]
    table = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    lines = [line.split() for line in table.splitlines()[2:]]
    return lines, time.perf_counter() - start, processor_seconds() - before


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    print(f"{'suite':20}{'tasks':>6}{'none':>6}{'shortcut':>10}{'unknown':>9}{'s':>7}{'CPU s':>7}")
    slowest, paper, undecided = 0.0, 0, 0
    for suite in parser.parse_args().suites or registry.suites():
        lines, seconds, processor = audit(suite)
        unknown = sum("unknown" in words for words in lines)
        none = sum(words[-1] == "none" for words in lines)
        shortcut = len(lines) - none - sum(words[-1] == "unknown" for words in lines)
        counts = f"{len(lines):6}{none:6}{shortcut:10}{unknown:9}"
        print(f"{suite:20}{counts}{seconds:7.1f}{processor:7.1f}", flush=True)
        slowest = max(slowest, seconds)
        if suite in PAPER_SUITES:
            paper, undecided = paper + len(lines), undecided + unknown
    print(f"slowest suite: {slowest:.1f} s (target: under {TARGET_SECONDS} s)")
    print(f"definite on {paper - undecided} of the paper's {paper} tasks (target: all)")
    return int(slowest >= TARGET_SECONDS or undecided > 0)


if __name__ == "__main__":
    sys.exit(main())
