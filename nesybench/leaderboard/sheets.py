"""The CSV outputs. docs/leaderboard.md lists their columns."""

from collections.abc import Iterator, Sequence

from nesybench.leaderboard.boards import Board
from nesybench.leaderboard.entries import SEQUENCE, Timing
from nesybench.leaderboard.paper import PAPER_METRICS
from nesybench.leaderboard.ranking import Standings
from nesybench.leaderboard.statistics import Estimate
from nesybench.leaderboard.tasks import against_leader
from nesybench.leaderboard.views import entry_note
from nesybench.results import ACCURACIES, TIMES
from nesybench.tables import csv_text

type Record = dict[str, object]

_COMPARISON_COLUMNS = (
    *("suite", "task", "module", "rival", "metric", "pairs", "difference", "p_value", "p_holm"),
    *("suite_version", "settings"),
)


def sheets(boards: Sequence[Board]) -> dict[str, str]:
    """The text of each file, by name."""
    texts = {}
    for name, make, columns in (
        ("leaderboard.csv", _leaderboard, None),
        ("overall.csv", _overall, None),
        ("comparisons.csv", _comparisons, _COMPARISON_COLUMNS),
        ("timings.csv", _timings, ("suite", "task", "module", "runs", *_timing(None), *_EDITION)),
    ):
        records = [_finish(board, record) for board in boards for record in make(board)]
        texts[name] = csv_text(columns or list(records[0]), records)
    return texts


_EDITION = ("suite_version", "settings")


def _finish(board: Board, record: Record) -> Record:
    # Twelve digits drop the noise of summation.
    rounded = {k: float(f"{v:.12g}") if isinstance(v, float) else v for k, v in record.items()}
    edition = board.edition
    return {
        "suite": edition.suite,
        **rounded,
        "suite_version": edition.version,
        "settings": edition.settings,
    }


def _leaderboard(board: Board) -> Iterator[Record]:
    for task in board.tasks:
        for module, entry in task.entries.items():
            standing = task.standing(module)
            paper = task.paper.get(entry.rows[0]["module"], {})
            record: Record = {
                "task": task.name,
                "module": module,
                **_standing(task.standings[task.metric], module),
                "runs": len(entry.finished),
                "failed": len(entry.failed),
                "missing": standing.missing if standing else 0,
                "replicas": entry.replicas,
                "status": entry.status,
                "ranked_on": task.metric,
                "score": standing.score if standing else None,
                "collapsed": entry.collapsed,
                "best_sequence_accuracy": task.is_best(module, SEQUENCE),
            }
            for metric in ACCURACIES:
                record |= _estimate(metric, entry.accuracies.get(metric))
            yield {
                **record,
                **_timing(board.timing(entry)),
                "gates_per_instant": entry.first("gates_per_instant"),
                "epochs": entry.first("epochs"),
                **{f"paper_{metric}": paper.get(metric) for metric in PAPER_METRICS},
                "shortcut": task.shortcut,
                "note": entry_note(task, entry),
                "reason": entry.first("reason"),
                "task_hash": entry.first("task_hash"),
            }


def _overall(board: Board) -> Iterator[Record]:
    overall = board.overall
    for total in overall.totals:
        yield {
            "module": total.module,
            "position": total.position,
            **_standing(overall.standings, total.module),
            "ranked_on": overall.metric,
            **_estimate("score", total.over_seeds),
            "score": total.score,
            "score_on_shared_tasks": total.shared_score,
            **{metric: total.means.get(metric) for metric in ACCURACIES},
            "collapsed": total.collapsed,
            "tasks": total.tasks,
            "tasks_won": total.wins,
            "runs": total.runs,
            "failed": total.failed,
            "missing": total.missing,
            "note": total.note,
        }


def _comparisons(board: Board) -> Iterator[Record]:
    contests = [("", board.overall.metric, board.overall.standings)]
    contests += [(task.name, *pair) for task in board.tasks for pair in task.standings.items()]
    for task, metric, standings in contests:
        for module, standing in standings.items():
            for rival, test in standing.against.items():
                values = (task, module, rival, metric, *vars(test).values())
                yield dict(zip(_COMPARISON_COLUMNS[1:-2], values, strict=True))


def _timings(board: Board) -> Iterator[Record]:
    for task in board.tasks:
        for module, entry in task.entries.items():
            for timing in entry.timings:
                yield {"task": task.name, "module": module, "runs": timing.runs, **_timing(timing)}


def _standing(standings: Standings, module: str) -> Record:
    standing, test = standings.get(module), against_leader(standings, module)
    return {
        "rank": standing and standing.rank,
        "strict_rank": standing and standing.strict_rank,
        "best": standing is not None and standing.best,
        "p_value": test and test.p,
        "p_holm": test and test.p_holm,
    }


def _estimate(metric: str, estimate: Estimate | None) -> Record:
    return {
        metric: estimate and estimate.mean,
        f"{metric}_std": estimate and estimate.std,
        f"{metric}_low": estimate and estimate.low,
        f"{metric}_high": estimate and estimate.high,
    }


def _timing(timing: Timing | None) -> Record:
    record: Record = {}
    for column in TIMES:
        record |= _estimate(column, timing.times.get(column) if timing else None)
    record["backend"] = timing and timing.backend
    for column in ("hardware", "device", "threads", "jobs", "captured"):
        record[column] = timing and getattr(timing.rig, column)
    return record
