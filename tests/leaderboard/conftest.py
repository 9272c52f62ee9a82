import json

import pytest

from nesybench.leaderboard import build_leaderboard
from support.results import AWKWARD_NAMES, around, runs, save

TASKS = {
    "formula-complexity": ("mnist-set1-c2", "mnist-set1-c4"),
    "a <b> & $c$": ("c4-len20", "c4-len100"),
}


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Two people's folders. `nesya` wins on images and `NA` on sequences; one run failed."""
    folder = tmp_path_factory.mktemp("published")
    rows = []
    for suite, tasks in TASKS.items():
        for task in tasks:
            for at, module in enumerate(("nesya", *AWKWARD_NAMES)):
                columns = {"suite": suite, "task": task, "logic_seconds_per_epoch": 4**at / 250}
                columns["sequence_accuracy"] = 0.97 if module == "NA" else 0.7
                if task == "mnist-set1-c2":
                    columns |= {"shortcut": "0 <-> 1", "permuted_image_accuracy": 0.987}
                rows += runs(module, around(0.95 - at / 10), **columns)
    rows[-1] |= {"status": "failed", "reason": "<b>out of memory</b>"}
    save(folder / "ann", rows)
    curves = [{"row": row, "curves": {"image_accuracy": [0.2, 0.4, 0.5]}} for row in rows[:36]]
    (folder / "ann/runs.jsonl").write_text("".join(json.dumps(run) + "\n" for run in curves))
    elsewhere = {"machine": "second", "hardware": "Server", "logic_seconds_per_epoch": 77.0}
    save(folder / "bob", [row | elsewhere for row in rows[:6]])
    return folder


@pytest.fixture(scope="session")
def site(published):
    build_leaderboard(published, published / "site")
    return published / "site"
