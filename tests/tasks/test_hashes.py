"""Published rows are verified by these hashes, on other machines and with other library versions.

A failure here means that stored results no longer replay. A suite that changes on purpose takes a
new version, and new values below.
"""

from dataclasses import replace

import pytest

from nesybench.tasks import generate, load_suite, mnist
from nesybench.tasks.hashing import digest
from support.suites import write_task

# For each suite: its version, a digest of its task hashes, and one of its data hashes at seed 0.
PINNED = {
    "formula-complexity": (1, "b41242aa7a30f962", "129cacdc304467cb"),
    "sequence-length": (1, "fe45160ef6633cb4", "a09fa5f9f4fca4fe"),
    "quick": (1, "c3ed7f2c174f98f3", "62825b622b25133c"),
    "declare": (1, "39b6ef14aa3c0397", "639aeebd8df078da"),
    "relational": (1, "f26ac65f1983dcfd", "e415d26d79dfbd14"),
    "driving": (1, "e07d43d3f2ba3e05", "bb9727bc47529f97"),
    "frontier": (1, "dc4f9bd19e2ff5a3", "6357df784534a36c"),
    "events": (1, "ed2e980404d42753", "e292eb0d3b67533c"),
}


def offline(task):
    """The task with bundled stand-ins for the sets that need a download.

    Those are known by their own hashes, and the sampler treats every image set alike.
    """
    stand_ins = {"mnist": "digits", "fmnist": "glyphs"}
    streams = (replace(s, images=stand_ins.get(s.images, s.images)) for s in task.streams)
    return replace(task, streams=tuple(streams))


def fingerprint(name):
    suite = load_suite(name)
    return (
        suite.version,
        digest({task.name: task.hash for task in suite.tasks}),
        digest({task.name: generate(offline(task), 0).hash for task in suite.tasks}),
    )


@pytest.mark.parametrize("name", PINNED)
def test_standard_suites_keep_their_hashes(name):
    assert fingerprint(name) == PINNED[name]


@pytest.mark.parametrize(
    ("suite", "name", "seed", "task_hash", "data_hash"),
    [
        ("quick", "digits-set2-c8", 0, "t6a2a37717e5e49dc", "d090362ef6861824c"),
        ("relational", "digits-task4", 0, "t020653dd04e7e7cf", "d42622e584d527641"),
        ("driving", "pattern3-len10", 4, "taff50f6981d0cda3", "da4a7edcdbd8a26b7"),
    ],
)
def test_single_tasks_keep_their_hashes(suite, name, seed, task_hash, data_hash):
    (task,) = load_suite(suite).select([name])
    assert (task.hash, generate(task, seed).hash) == (task_hash, data_hash)


def test_downloaded_sets_keep_their_hashes():
    known = {name: dataset.hash for name, dataset in mnist.SETS.items()}
    assert known == {"mnist": "0d74161af58987ee", "fmnist": "45c1a182682cd165"}


def test_own_files_hash_alike_in_any_folder(tmp_path):
    rows = ["sequence,instant,image,label,class"]
    for number in range(20):
        file = tmp_path / f"own/{number % 2}/{number}.pgm"
        file.parent.mkdir(parents=True, exist_ok=True)
        # Written by hand, since an encoder's bytes may change with its version.
        file.write_bytes(b"P5 2 2 255\n" + bytes([number] * 4))
        rows.append(f"{number},0,own/{number % 2}/{number}.pgm,{number % 2},{number % 2}")
    (tmp_path / "own.csv").write_text("\n".join(rows))
    for keys, expected in (
        ({"images": "own"}, ("tce19488d974d6c6f", "da0a1bf937bfde52a")),
        ({"recorded": "own.csv"}, ("t1d4705f1a972db4f", "dfcf432969c5e158b")),
    ):
        task = write_task(tmp_path, formula="x1", streams=["x"], **keys)
        assert (task.hash, generate(task, 0).hash) == expected
