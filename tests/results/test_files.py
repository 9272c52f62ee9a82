import csv
import io
import re
from pathlib import Path

import pandas as pd
import pytest

from nesybench.errors import InputError
from nesybench.results import COLUMNS, find_results, read_results, write_results
from support.results import AWKWARD_NAMES, FORMAT_1, around, runs, save, sheets_of

ROOT = Path(__file__).parents[2]
HEADER = "suite,task,module,seed,status,image_accuracy,sequence_accuracy"
PUBLISHED = sorted(ROOT.glob("leaderboard/**/results.csv"))


def read_text(tmp_path, text):
    (tmp_path / "results.csv").write_text(text, encoding="utf-8")
    return read_results(tmp_path)


def test_a_stored_format_1_file_still_opens():
    """The sample was written by `nesybench run`. Never regenerate it."""
    frame = read_results(FORMAT_1)
    assert len(frame) == 12
    row = frame.set_index(["task", "module", "seed"]).loc["digits-set2-c4", "gru", 0]
    assert (row.image_accuracy, row.majority_accuracy) == (0.2432291666666667, 0.875)
    assert (row.epochs, row.captured, row.data_hash) == (30, False, "dc75facc7f74fe8e8")
    assert row.gates_per_instant is pd.NA


@pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path.parent.name)
def test_a_published_file_is_valid_and_says_where_its_rows_came_from(path):
    frame = read_results(path)
    assert len(frame) > 0
    finished = frame[frame.status == "ok"]
    for column in ("task_hash", "data_hash", "module_hash", "versions", "hardware", "machine"):
        assert (finished[column] != "").all(), column


@pytest.mark.skipif(not PUBLISHED, reason="nothing is published")
def test_the_published_files_agree_with_each_other_and_with_the_site():
    built = sheets_of(ROOT / "leaderboard")
    site = ROOT / "leaderboard" / "site"
    stale = [name for name in built if (site / name).read_text(encoding="utf-8") != built[name]]
    assert not stale, "run `make leaderboard`"


def test_the_manual_lists_every_column():
    manual = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert [column for column in COLUMNS if f"`{column}`" not in manual] == []


def test_what_is_written_is_read_back_exactly(tmp_path):
    names = (*AWKWARD_NAMES, "'=quoted", "-1", "null", "007", 'a"b;c', "Gödel", "two\nlines")
    rows = [row for name in names for row in runs(name, [1 / 3], compile_seconds=1e-7)]
    frame = read_results(save(tmp_path, rows))
    assert frame[list(rows[0])].to_dict("records") == rows


def test_a_spreadsheet_finds_no_formula_to_run(tmp_path):
    path = save(tmp_path, runs("=1+1", [0.5], task="@a", suite="+b", reason="-c"))
    assert not re.search(r"(^|,)[=+@-]", path.read_text(), re.MULTILINE)


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    path = save(tmp_path, runs("a", [0.5]))
    before = path.read_bytes()

    def rows():
        yield from runs("b", [0.5])
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        write_results(rows(), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_optional_columns_may_be_absent_and_unknown_ones_are_ignored(tmp_path):
    frame = read_text(tmp_path, f"{HEADER},my notes\ns,t,m,0,ok,97.5%,0.9,fine\n")
    assert list(frame.columns) == [*COLUMNS, "source", "line"]
    assert frame.loc[0, ["image_accuracy", "hardware", "line"]].tolist() == [0.975, "", 2]


def joined(table, separator=",", ending="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, **options).writerows(table)
    return text.getvalue()


def replaced(table, pattern, by):
    return [[re.sub(pattern, by, cell) for cell in row] for row in table]


def decimal_commas(table):
    return replaced(table, r"^(\d+)\.(\d+)$", r"\1,\2")


def capitals(table):
    return replaced(table, "^(true|false)$", lambda match: match[0].upper())


def with_title_and_gaps(table):
    return [["My runs, final"], [], table[0], [""] * len(table[0]), *table[1:3], [], *table[3:], []]


COPIES = {
    "semicolons and decimal commas": lambda table: joined(decimal_commas(table), ";"),
    "quoted decimal commas": lambda table: joined(decimal_commas(table)),
    "tabs": lambda table: joined(table, "\t"),
    "BOM": lambda table: "\ufeff" + joined(table),
    "CRLF": lambda table: joined(table, ending="\r\n"),
    "all quoted": lambda table: joined(table, quoting=csv.QUOTE_ALL),
    "reordered columns": lambda table: joined([row[::-1] for row in table]),
    "reordered rows": lambda table: joined([table[0], *table[:0:-1]]),
    "TRUE": lambda table: joined(capitals(table)),
    "title and blank rows": lambda table: joined(with_title_and_gaps(table)),
    "apostrophes dropped": lambda table: joined(replaced(table, "^'=", "=")),
    "pasted twice": lambda table: joined(table + table),
    "retyped headings": lambda t: joined([[h.replace("_", " ").title() for h in t[0]], *t[1:]]),
    "everything": lambda table: (
        "\ufeff"
        + joined(
            with_title_and_gaps([row[::-1] for row in capitals(decimal_commas(table))]), ";", "\r\n"
        )
    ),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_spreadsheets_copy_gives_the_same_leaderboard(tmp_path, copy):
    rows = [
        row
        for at, name in enumerate(AWKWARD_NAMES)
        for row in runs(name, around(0.5 + at / 10), captured=at % 2 == 0, train_seconds=1.234)
    ]
    original = save(tmp_path, rows)
    table = list(csv.reader(io.StringIO(original.read_text())))
    (tmp_path / "copy.csv").write_bytes(COPIES[copy](table).encode())
    assert sheets_of(tmp_path / "copy.csv") == sheets_of(original)
    assert sheets_of([tmp_path / "copy.csv", original]) == sheets_of(original)


@pytest.mark.parametrize(
    ("accuracy", "cell", "seconds"),
    [
        ("0.5", "1,234", 1234),
        ("0,5", "1,234", 1.234),
        ("0,5", "1.234", 1234),
        ("1", "1.234,5", 1234.5),
        ("1", "1 234,5", 1234.5),
        ("0,5", "1,5E-05", 1.5e-5),
    ],
)
def test_the_files_other_numbers_tell_thousands_from_decimals(tmp_path, accuracy, cell, seconds):
    text = f'{HEADER},train_seconds\ns,t,m,0,ok,"{accuracy}",1,"{cell}"\n'
    assert read_text(tmp_path, text).train_seconds[0] == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("suite,task,module,seed,status,image_accuracy\n", "no column 'sequence_accuracy'"),
        (f"{HEADER},seed\n", "2 columns are called 'seed'"),
        (f"{HEADER}\ns,t,m,0,ok,0,9,0,8\n", "line 2: 9 cells under 7 headings"),
        (f'{HEADER},train_seconds\ns,t,m,0,ok,1,1,"1,234"\n', "could be 1.234 or 1234"),
        (f"{HEADER}\n\ns,t,m,0,ok,97.5,1\n", "line 3: image_accuracy '97.5' is above 1"),
        (f"{HEADER}\ns,t,m,0,ok,-0.1,1\n", "is negative"),
        (f"{HEADER}\ns,t,m,0,ok,inf,1\n", "is not a number"),
        (f"{HEADER}\ns,t,m,0.5,ok,1,1\n", "seed '0.5' is not a whole number"),
        (f"{HEADER}\ns,t,,0,ok,1,1\n", "module is empty"),
        (f"{HEADER}\ns,t,m,0,done,1,1\n", "status 'done' is not one of"),
        (f"{HEADER}\ns,t,m,0,ok,1\n", "sequence_accuracy is empty in an ok row"),
        (f"{HEADER},captured\ns,t,m,0,ok,1,1,maybe\n", "neither true nor false"),
        (f"{HEADER},format_version\ns,t,m,0,ok,97,1,2\n", "newer than 1; upgrade"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"results.csv.*{re.escape(cause)}"):
        read_text(tmp_path, text)


def test_folders_are_searched_and_each_file_is_found_once(tmp_path):
    files = [save(tmp_path / folder, runs("a", [0.5])) for folder in ("ann", "bob/shard-1")]
    assert find_results([tmp_path, files[0], tmp_path / "bob/../ann"]) == files
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="there is no results"):
        find_results(tmp_path / "empty")
    with pytest.raises(InputError, match="does not exist"):
        find_results(tmp_path / "absent")
