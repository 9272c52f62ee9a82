"""Made-up result rows, and the leaderboard's sheets for them."""

import csv
import io
from pathlib import Path

from nesybench.leaderboard import make_boards
from nesybench.leaderboard.sheets import sheets
from nesybench.results import read_results, write_results

FORMAT_1 = Path(__file__).parents[1] / "results" / "format-1"
AWKWARD_NAMES = ("NA", "=1+1", "<script>", "a_b&c", "yager(p=2, q='|*%$#\\')")

_USUAL = {
    "suite": "demo",
    "task": "one",
    "status": "ok",
    "majority_accuracy": 0.6,
    "logic_seconds_per_epoch": 0.0125,
    "train_seconds": 12.5,
    "epochs": 30,
    "backend": "numba",
    "device": "cpu",
    "threads": 1,
    "jobs": 1,
    "shortcut": "none",
    "classes": 4,
    "precision": "float32",
    "captured": False,
    "format_version": 1,
    "suite_version": 1,
    "module_version": "1",
    "task_hash": "t1",
    "module_hash": "m1",
    "hardware": "Laptop",
    "machine": "first",
}


def runs(module, accuracies, first_seed=0, **columns):
    """A row per accuracy, on consecutive seeds. None is a run that failed."""
    return [
        _USUAL
        | {"module": module, "seed": seed, "data_hash": f"d{seed}"}
        | {"image_accuracy": accuracy, "sequence_accuracy": accuracy}
        | ({"status": "failed", "reason": "out of memory"} if accuracy is None else {})
        | columns
        for seed, accuracy in enumerate(accuracies, first_seed)
    ]


def around(accuracy, seeds=6):
    """Accuracies with this mean and a little spread."""
    return [round(accuracy + (seed - (seeds - 1) / 2) / 500, 6) for seed in range(seeds)]


def save(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    write_results(rows, folder / "results.csv")
    return folder / "results.csv"


def sheets_of(paths):
    return sheets(make_boards(read_results(paths)))


def records(text):
    return list(csv.DictReader(io.StringIO(text)))
