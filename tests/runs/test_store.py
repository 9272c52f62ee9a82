"""The journal and the table, with made-up records."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nesybench import InputError
from nesybench.runs.record import Record
from nesybench.runs.store import Store, file_name
from support.running import journal, rows


def record(seed, status="ok", fingerprint="one"):
    row = {"suite": "s", "task": "t", "module": "m", "seed": seed, "status": status}
    return Record(row, "cell", fingerprint)


def seeds(folder):
    return [int(row["seed"]) for row in rows(folder)]


def test_a_write_cut_at_any_byte_loses_only_that_run(tmp_path):
    Store(tmp_path, pytest.fail).add([record(0), record(1)])
    whole = journal(tmp_path)
    for cut in range(whole.index(b"\n") + 1, len(whole)):
        (tmp_path / "runs.jsonl").write_bytes(whole[:cut])
        Store(tmp_path, pytest.fail).add([record(2)])
        kept = [record.row["seed"] for record in Store(tmp_path, pytest.fail).shown()]
        assert kept == ([0, 1, 2] if cut == len(whole) - 1 else [0, 2])


@pytest.mark.parametrize("line", [b"\0\0\xff", b"[]", b'{"row":1,"cell":"","fingerprint":""}'])
def test_a_damaged_line_is_named_and_skipped(tmp_path, line):
    Store(tmp_path, pytest.fail).add([record(0), record(1)])
    (tmp_path / "runs.jsonl").write_bytes(journal(tmp_path).replace(b"\n", b"\n" + line + b"\n", 1))
    notes = []
    assert len(Store(tmp_path, notes.append).shown()) == 2
    assert len(notes) == 1
    assert "line 2 is damaged" in notes[0]


def test_a_journal_checked_out_on_windows_is_the_same(tmp_path):
    Store(tmp_path, pytest.fail).add([record(0), record(1)])
    (tmp_path / "runs.jsonl").write_bytes(
        b"\xef\xbb\xbf" + journal(tmp_path).replace(b"\n", b"\r\n")
    )
    assert Store(tmp_path, pytest.fail).shown() == [record(0), record(1)]


def test_many_writers_lose_nothing(tmp_path):
    def write(first):
        store = Store(tmp_path, pytest.fail)
        for seed in range(first, 100, 4):
            store.add([record(seed)])
            store.update_table()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert seeds(tmp_path) == list(range(100))
    assert journal(tmp_path).count(b"\n") == 100


def test_a_table_edited_by_hand_is_set_aside(tmp_path):
    notes = []
    store = Store(tmp_path, notes.append)
    store.add([record(0)])
    store.update_table()
    store.table.write_text("my notes")
    store.update_table()
    (kept,) = tmp_path.glob("edited-*.csv")
    assert (kept.read_text(), seeds(tmp_path)) == ("my notes", [0])
    assert str(kept) in notes[0]


def test_a_table_with_no_journal_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("published")
    with pytest.raises(InputError, match="would be overwritten"):
        Store(tmp_path, pytest.fail)
    assert (tmp_path / "results.csv").read_text() == "published"


def test_a_failure_never_replaces_a_success(tmp_path):
    store = Store(tmp_path, pytest.fail)
    store.add([record(0, "failed"), record(0), record(0, "failed")])
    assert store.shown() == [record(0)]


def test_the_table_never_mixes_two_sources_of_a_cell(tmp_path):
    store = Store(tmp_path, pytest.fail)
    store.add([record(0), record(1), record(0, fingerprint="two")])
    assert store.shown() == [record(0, fingerprint="two")]


@pytest.mark.parametrize("name", ["../up", "/root", "..", "a\\b", "x" * 999])
def test_a_name_stays_inside_the_folder(tmp_path, name):
    path = tmp_path / file_name(name)
    path.touch()
    assert path.resolve().parent == tmp_path.resolve()
