"""Time `nesybench leaderboard` on a synthetic copy of the paper's grid, and on ten times as much.

    python benchmarks/leaderboard.py [--grow seeds tasks modules] [--keep DIR]

Targets: 3,240 rows to every output in under 15 s, and ten times the rows in ten times that.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nesybench.leaderboard import paper
from nesybench.results import write_results
from nesybench.tables import read_table


def synthetic_runs(seeds: int = 10, tasks: int = 1, modules: int = 1) -> Iterator[dict[str, Any]]:
    """Noise around the paper's figures, in the shape of stored runs. These are not results."""
    rng = np.random.default_rng(0)
    cells = read_table(paper.PAPER_FILE, paper.PAPER_METRICS).to_dict("records")
    for cell in cells:
        image, sequence, seconds = (float(cell[metric]) for metric in paper.PAPER_METRICS)
        epochs = 50 if cell["suite"] == "formula-complexity" else 30
        for copy, variant, seed in np.ndindex(tasks, modules, seeds):
            task = f"copy{copy}-{cell['task']}" if copy else cell["task"]
            accuracy = np.clip(rng.normal(image, 0.002 + (1 - image) / 12), 0, 1)
            row = {
                "suite": cell["suite"],
                "task": task,
                "module": f"{cell['module']}(variant={variant})" if variant else cell["module"],
                "seed": seed,
                "status": "ok",
                "image_accuracy": round(accuracy * 3600) / 3600,
                "unseen_image_accuracy": accuracy * rng.uniform(0.99, 1),
                "sequence_accuracy": rng.binomial(200, sequence) / 200,
                "balanced_accuracy": sequence * rng.uniform(0.9, 1),
                "majority_accuracy": 0.5 + seed % 7 / 200,
                "logic_seconds_per_epoch": seconds * rng.uniform(0.95, 1.05),
                "compile_seconds": rng.uniform(0, 0.1),
                "train_seconds": rng.uniform(10, 20),
                "epochs": epochs,
                "backend": "triton",
                "device": "cuda",
                "hardware": "synthetic",
                "classes": int(task.partition("-c")[2][0]),
                "data_hash": f"d{seed:016x}",
            }
            curve = accuracy * (1 - 0.8 * np.exp(-np.arange(epochs) / rng.uniform(3, 9)))
            yield {"row": row, "curves": {"image_accuracy": curve.round(4).tolist()}}


def measure(folder: Path, **size: int) -> tuple[int, float, float]:
    """The rows, then the wall and CPU seconds of the whole command."""
    folder.mkdir(parents=True, exist_ok=True)
    runs = list(synthetic_runs(**size))
    write_results([run["row"] for run in runs], folder / "results.csv")
    (folder / "runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs))
    command = [sys.executable, "-m", "nesybench", "leaderboard", folder, "--out", folder / "site"]
    started = os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    ended = os.times()
    cpu = sum(ended[2:4]) - sum(started[2:4])
    return len(runs), ended.elapsed - started.elapsed, cpu


def main() -> None:
    sizes = {"seeds": 100, "tasks": 10, "modules": 10}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--grow", nargs="*", choices=sizes, default=sizes, help="what to multiply")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the files here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = args.keep or Path(scratch)
        rows, base, cpu = measure(root / "grid")
        print(f"the paper's grid  {rows:6} rows {base:6.1f} s ({cpu:5.1f} s CPU)  target 15 s")
        for name in args.grow:
            rows, wall, cpu = measure(root / name, **{name: sizes[name]})
            ratio = f"{wall / base:.1f}x"
            print(f"10x the {name:9} {rows:6} rows {wall:6.1f} s ({cpu:5.1f} s CPU)  {ratio}")


if __name__ == "__main__":
    main()
