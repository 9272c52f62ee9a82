"""What the sheets say about who won, and that they never mislead."""

import numpy as np
import pytest
from scipy import stats

from nesybench.errors import InputError
from nesybench.leaderboard import make_boards
from nesybench.leaderboard.ranking import rank_modules
from nesybench.leaderboard.views import task_notes
from nesybench.results import read_results
from support.results import around, records, runs, save, sheets_of


@pytest.fixture
def sheet(tmp_path):
    """A sheet's records, for one list of rows per results file."""

    def build(*files, name="leaderboard.csv"):
        paths = [save(tmp_path / f"person{at}", rows) for at, rows in enumerate(files)]
        return records(sheets_of(paths)[name])

    return build


def view(found, *columns):
    return [tuple(record[column] for column in columns) for record in found]


def test_ranks_and_p_values_follow_scipy_on_pairs_by_seed(sheet):
    rng = np.random.default_rng(0)
    # Seeds differ far more than modules, so only a paired test can tell these apart.
    table = rng.uniform(0.3, 0.9, 10) + rng.normal(0, 0.01, (5, 10)) + np.arange(5)[:, None] / 120
    scores = dict(zip("abcde", table, strict=True))
    rows = [row for name in scores for row in runs(name, scores[name].tolist())]
    rng.shuffle(rows)
    p = {
        (a, b): stats.wilcoxon(scores[a], scores[b], alternative="greater").pvalue
        for a in scores
        for b in scores.keys() - {a}
    }

    found = sheet(rows[:20], rows[20:])
    assert len({record["rank"] for record in found}) > 2
    for record in found:
        name = record["module"]
        assert int(record["rank"]) == 1 + sum(p[a, b] < 0.05 for a, b in p if b == name)
        assert float(record["image_accuracy"]) == pytest.approx(scores[name].mean())
        assert float(record["image_accuracy_std"]) == pytest.approx(scores[name].std(ddof=1))
        assert float(record["image_accuracy_low"]) < scores[name].mean()
        assert float(record["image_accuracy_high"]) > scores[name].mean()
    tests = sheet(rows, name="comparisons.csv")
    assert len(tests) == 3 * len(p)  # overall, and the task's two accuracies
    for test in tests:
        assert float(test["p_value"]) == pytest.approx(p[test["module"], test["rival"]])


def test_the_winner_beats_everyone_and_holm_stands_beside_the_test(sheet):
    found = sheet(runs("a", around(0.9)) + runs("b", around(0.8)) + runs("c", around(0.7)))
    assert view(found, "module", "rank", "best", "p_value", "p_holm") == [
        ("a", "1", "true", "", ""),
        ("b", "2", "false", str(1 / 64), str(2 / 64)),
        ("c", "3", "false", str(1 / 64), str(2 / 64)),
    ]


def test_modules_that_cannot_be_told_apart_share_a_rank(sheet, tmp_path):
    found = sheet(runs("a", around(0.9)) + runs("b", around(0.9)) + runs("c", around(0.7)))
    assert view(found, "rank", "best") == [("1", "false"), ("1", "false"), ("3", "false")]
    [board] = make_boards(read_results(tmp_path))
    assert board.overall.verdict == "No winner: a and b share first place."


def test_pairs_that_saw_different_data_carry_a_warning(tmp_path):
    rows = runs("a", around(0.9)) + runs("b", around(0.8), data_hash="other")
    [board] = make_boards(read_results(save(tmp_path, rows)))
    assert "not true pairs" in task_notes(board.tasks[0])[-1]


def test_too_few_seeds_give_no_rank_and_no_winner(sheet, tmp_path):
    rows = runs("a", around(0.9, 4)) + runs("b", around(0.1, 4))
    for name in ("leaderboard.csv", "overall.csv"):
        found = view(sheet(rows, name=name), "rank", "best", "note")
        assert found == [("", "false", "too few seeds")] * 2
    assert "No winner: too few seeds" in make_boards(read_results(tmp_path))[0].overall.verdict


def test_a_lone_module_is_not_a_winner(sheet):
    assert view(sheet(runs("a", around(0.9))), "best") == [("false",)]


def test_the_share_of_collapsed_runs(sheet):
    [found] = sheet(runs("a", [0.99, 0.98, 0.63, 0.62, 0.25]))  # halfway from chance is 0.625
    assert found["collapsed"] == "0.4"


def test_failed_runs_stay_visible_and_count_as_zero(sheet):
    rows = runs("steady", [0.8] * 8) + runs("brittle", [0.9] * 5 + [None] * 3)
    rows += runs("broken", [None] * 8)
    assert view(sheet(rows), "module", "runs", "failed", "best", "score", "reason") == [
        ("steady", "8", "0", "false", "0.8", ""),
        ("brittle", "5", "3", "false", "0.5625", "out of memory"),
        ("broken", "0", "8", "false", "0.0", "out of memory"),
    ]
    assert sheet(rows, name="overall.csv")[0]["module"] == "steady"


def test_leaving_out_bad_seeds_wins_nothing(sheet):
    rows = runs("honest", around(0.8, 10)) + runs("picky", around(0.9, 5))
    assert view(sheet(rows), "module", "missing", "rank", "strict_rank", "best") == [
        ("honest", "0", "2", "1", "false"),
        ("picky", "5", "1", "1", "false"),
    ]
    found = view(sheet(rows, name="overall.csv"), "module", "position", "best", "note")
    assert found[1] == ("picky", "", "false", "5 runs missing")


def test_seeds_that_nobody_else_ran_earn_no_rank(sheet):
    rows = runs("a", around(0.9)) + runs("b", around(0.8)) + runs("c", around(0.3), first_seed=50)
    assert view(sheet(rows), "module", "rank")[-1] == ("c", "")


@pytest.mark.parametrize("lost", ["failed", "missing"])
def test_losing_runs_never_improves_a_standing(lost):
    rng = np.random.default_rng(1)
    for _ in range(60):
        table = rng.normal(0.7, 0.03, (4, 10)) + rng.normal(0, 0.03, (4, 1))
        scores = {name: dict(enumerate(row)) for name, row in zip("abcd", table, strict=True)}
        before = rank_modules(scores)
        for seed in np.argsort(table[0] - table[1])[: rng.integers(1, 6)].tolist():
            scores["a"][seed] = None
            if lost == "missing":
                del scores["a"][seed]
        after = rank_modules(scores)
        assert after["a"].strict_rank >= before["a"].rank
        assert all(after[rival].strict_rank <= before[rival].rank for rival in "bcd")
        assert before["a"].best or not after["a"].best


def test_the_overall_order_is_among_modules_that_ran_every_task(sheet):
    rows = runs("a", around(0.9)) + runs("a", around(0.5), task="two")
    rows += runs("b", around(0.8)) + runs("b", around(0.7), task="two")
    rows += runs("skips", around(0.99)) + runs("cannot", around(0.98))
    rows += runs("cannot", [None], task="two", status="unsupported")
    assert view(sheet(rows, name="overall.csv"), "module", "position", "score", "note") == [
        ("b", "1", "0.75", ""),
        ("a", "2", "0.7", ""),
        ("skips", "", "0.99", "not run on 1 task"),
        ("cannot", "", "0.98", "unsupported on 1 task"),
    ]


def test_the_supervised_ceiling_is_shown_and_does_not_compete(sheet):
    rows = runs("supervised", around(0.99)) + runs("a", around(0.9)) + runs("b", around(0.8))
    for name in ("leaderboard.csv", "overall.csv"):
        assert view(sheet(rows, name=name), "module", "rank", "best") == [
            ("a", "1", "true"),
            ("b", "2", "false"),
            ("supervised", "", "false"),
        ]


def test_a_task_without_image_classes_is_ranked_on_sequences(sheet):
    rows = runs("a", around(0.8), image_accuracy=None) + runs("b", around(0.9), image_accuracy=None)
    assert view(sheet(rows), "module", "rank", "ranked_on")[0] == ("b", "1", "sequence_accuracy")


def test_one_finished_run_without_its_image_accuracy_is_refused(sheet):
    with pytest.raises(InputError, match=r"person1.*line 2: image_accuracy is empty"):
        sheet(runs("a", around(0.8)), runs("a", [0.8], first_seed=6, image_accuracy=None))


@pytest.mark.parametrize(
    "change",
    [
        {"suite_version": 2},
        {"settings": "epochs=5"},
        {"epochs": 5},
        {"task_hash": "t2"},
        {"precision": "bfloat16"},
        {"module_version": "2"},
        {"module_hash": "m2"},
    ],
    ids=str,
)
def test_different_versions_and_settings_are_never_pooled(sheet, change):
    found = sheet(runs("a", around(0.9)), runs("a", around(0.5), **change))
    assert sorted(view(found, "image_accuracy", "runs")) == [("0.5", "6"), ("0.9", "6")]
    assert len(set(view(found, "module", "suite_version", "settings"))) == 2


@pytest.mark.parametrize(
    "change",
    [{"hardware": "Server"}, {"threads": 8}, {"captured": True}, {"device": "cuda"}],
    ids=str,
)
def test_times_are_kept_apart_by_their_conditions(sheet, change):
    usual = runs("a", around(0.9), logic_seconds_per_epoch=1.0)
    other = runs("a", [0.9], first_seed=6, logic_seconds_per_epoch=9.0, **change)
    columns = ("runs", "logic_seconds_per_epoch", "backend")
    assert view(sheet(usual, other), *columns) == [("7", "1.0", "numba")]
    timings = view(sheet(usual, other, name="timings.csv"), *columns)
    assert timings == [("6", "1.0", "numba"), ("1", "9.0", "numba")]


def test_the_same_row_twice_counts_once(sheet):
    rows = runs("a", around(0.9)) + runs("b", [*around(0.8), None])
    assert sheet(rows + rows[:2], rows) == sheet(rows)


def test_replicas_count_as_one_seed(sheet):
    [found] = sheet(runs("a", [0.9, 0.6, 0.3]), runs("a", [0.7, 0.8], machine="second"))
    assert view([found], "runs", "replicas", "image_accuracy", "rank") == [("3", "2", "0.6", "")]


def test_two_claims_on_one_run_are_an_error_that_names_both_files(sheet):
    with pytest.raises(InputError, match=r"0\.8 in .*person0.*line 3.*0\.81 in .*person1.*line 2"):
        sheet(runs("a", [0.9, 0.8]), runs("a", [0.81], first_seed=1))


def test_a_copy_with_fewer_digits_is_no_conflict(sheet):
    assert view(sheet(runs("a", [1 / 3]), runs("a", [0.333333333])), "runs") == [("1",)]


def test_the_papers_figures_stand_beside_the_same_task_and_are_not_ranked(sheet):
    task = {"suite": "formula-complexity", "task": "mnist-set1-c4"}
    rows = runs("diffltlf-product", around(0.5), **task) + runs("mine", around(0.6), **task)
    rows += runs("diffltlf-product", around(0.4), settings="epochs=5", **task)
    assert view(sheet(rows), "module", "rank", "best", "paper_image_accuracy") == [
        ("mine", "1", "true", ""),
        ("diffltlf-product", "2", "false", "0.974"),
        ("diffltlf-product", "1", "false", ""),
    ]


def test_a_shortcut_is_flagged_with_the_permuted_accuracy_beside_the_raw_one(sheet):
    rows = runs("a", around(0.1), shortcut="0 <-> 1", permuted_image_accuracy=0.9)
    rows += runs("b", around(0.5), shortcut="unknown")
    assert view(sheet(rows), "module", "image_accuracy", "permuted_image_accuracy", "shortcut") == [
        ("b", "0.5", "", "0 <-> 1"),
        ("a", "0.1", "0.9", "0 <-> 1"),
    ]


def test_too_many_modules_are_refused(sheet):
    with pytest.raises(InputError, match=r"501 modules.*limits"):
        sheet([row for at in range(501) for row in runs(f"m{at}", [0.5])])
