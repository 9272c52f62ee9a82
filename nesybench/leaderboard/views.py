"""The tables that people read, as plain text cells. The page, Markdown and terminal share them."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from nesybench.leaderboard.boards import Board
from nesybench.leaderboard.entries import (
    CEILING_NOTE,
    IMAGE,
    LOGIC_TIME,
    PERMUTED,
    SEQUENCE,
    Entry,
)
from nesybench.leaderboard.overall import Total
from nesybench.leaderboard.paper import paper_note
from nesybench.leaderboard.ranking import ALPHA, MIN_SEEDS, Comparison, Standing, verdict
from nesybench.leaderboard.statistics import Estimate
from nesybench.leaderboard.tasks import TaskResults, against_leader
from nesybench.results import grouped
from nesybench.text import counted

NAMES = {IMAGE: "Image accuracy", SEQUENCE: "Sequence accuracy"}
TIME = "Logic ms/epoch"
TEXT_COLUMNS = ("Module", "Back end", "Notes")
NAMED_TASKS = 6

METHOD = (
    "Accuracies are percentages: the mean over seeds ± the standard deviation, with a 95% "
    "bootstrap interval. Rank is 1 plus the number of modules that are significantly better "
    f"(paired one-sided Wilcoxon test, p < {ALPHA}, at least {MIN_SEEDS} shared seeds), so modules "
    "that can't be told apart share it. Bold is significantly better than every other module. "
    "p tests whether the leader is better than the row, with its Holm-corrected value beside it. "
    "A failed run counts as 0 in tests and in the overall order; a rank such as 1\u20133 depends "
    "on runs that are missing. A run collapsed if its image accuracy is nearer to chance than to "
    "100%. Majority is the sequence accuracy of always giving the commoner answer. "
    "A reasoning shortcut is a mapping of classes to classes that changes no label, so no method "
    "can rule it out; 'up to permutation' is image accuracy after the best such permutation."
)
RANKS = (
    "The order is by mean. Rank is 1 plus the number of modules that are significantly better, "
    "so it need not rise down the table."
)
MARKS = {
    "†": "too few seeds to rank",
    "‡": "some runs failed or are missing",
    "◇": "the task has a reasoning shortcut",
}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    aside: str = ""
    bold: bool = False
    value: float | None = None
    """What the cell sorts by."""

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".strip()


type Line = dict[str, Cell]
"""One row of a table, by heading."""


def headings(lines: Iterable[Line]) -> list[str]:
    """The columns that have something to say."""
    used: dict[str, bool] = {}
    for line in lines:
        for heading, cell in line.items():
            used[heading] = used.get(heading, False) or bool(cell.text)
    return [heading for heading, wanted in used.items() if wanted]


def overall_lines(board: Board) -> list[Line]:
    return [_overall_line(board, total) for total in board.overall.totals]


def task_tables(board: Board) -> dict[str, list[Line]]:
    return {
        task.name: [_task_line(board, task, entry) for entry in task.entries.values()]
        for task in board.tasks
    }


def marks(tasks: Sequence[TaskResults], module: str) -> str:
    """The caveats of `MARKS` that apply to a module's mean over these tasks."""
    standings = [standing for task in tasks if (standing := task.standing(module))]
    unranked = any(standing.rank is None for standing in standings)
    failed = any(task.entries[module].failed for task in tasks)
    return "†" * unranked + "‡" * (failed or any(standing.missing for standing in standings))


def _overall_line(board: Board, total: Total) -> Line:
    overall = board.overall
    standing = overall.standings.get(total.module)
    shared = _accuracy(total.shared_score if overall.shared_standings else None)
    if (there := overall.shared_standings.get(total.module)) and there.rank:
        shared = replace(shared, aside=f"#{_rank(there).text}")
    flagged = any(task.has_shortcut for task in board.tasks)
    notes = [total.note, f"{total.failed} failed, counted as 0" if total.failed else ""]
    line = {
        "Rank": _rank(standing),
        "Module": Cell(total.module),
        NAMES[overall.metric]: _accuracy(
            total.score, total.over_seeds, standing is not None and standing.best
        ),
        "Up to permutation": _accuracy(total.means.get(PERMUTED) if flagged else None),
        "95% interval": _interval(total.over_seeds),
        f"On {counted(overall.shared_tasks, 'shared task')}": shared,
        "Unseen images": _accuracy(total.means.get("unseen_image_accuracy")),
    }
    line.setdefault(NAMES[SEQUENCE], _accuracy(total.means.get(SEQUENCE)))
    return line | {
        "Majority": _accuracy(total.means.get("majority_accuracy")),
        "Collapsed": _share(total.collapsed),
        "p (Holm)": _test(against_leader(overall.standings, total.module)),
        "Tasks": Cell(f"{total.tasks}/{len(board.tasks)}", value=total.tasks),
        "Won": Cell(str(total.wins), value=total.wins) if total.wins else Cell(),
        "Runs": Cell(f"{total.runs:,}", value=total.runs),
        "Notes": Cell("; ".join(filter(None, notes))),
    }


def _task_line(board: Board, task: TaskResults, entry: Entry) -> Line:
    def accuracy(metric: str) -> Cell:
        best = task.is_best(entry.module, metric)
        return _accuracy(entry.mean(metric), entry.accuracies.get(metric), best)

    paper = task.paper.get(entry.rows[0]["module"], {})
    timing = board.timing(entry)
    time = Cell()
    if timing and LOGIC_TIME in timing.times:
        seconds = timing.times[LOGIC_TIME].mean
        # Sorting keeps each rig's times together.
        place = board.rigs.index(timing.rig) + seconds / (1 + seconds)
        time = Cell(milliseconds(seconds), board.rig_mark(timing.rig), value=place)
    gates = entry.first("gates_per_instant")
    return {
        "Rank": _rank(task.standing(entry.module)),
        "Module": Cell(entry.module),
        "Runs": Cell(str(len(entry.finished)), value=len(entry.finished)),
        NAMES[IMAGE]: accuracy(IMAGE),
        "Up to permutation": _accuracy(entry.mean(PERMUTED) if task.has_shortcut else None),
        "95% interval": _interval(entry.accuracies.get(IMAGE)),
        "Paper: image": _accuracy(paper.get(IMAGE)),
        "Unseen images": _accuracy(entry.mean("unseen_image_accuracy")),
        "Collapsed": _share(entry.collapsed),
        "p (Holm)": _test(against_leader(task.standings[task.metric], entry.module)),
        NAMES[SEQUENCE]: accuracy(SEQUENCE),
        "Majority": _accuracy(entry.mean("majority_accuracy")),
        "Balanced": _accuracy(entry.mean("balanced_accuracy")),
        "Paper: sequence": _accuracy(paper.get(SEQUENCE)),
        TIME: time,
        "Back end": Cell(timing.backend if timing else ""),
        "Gates": Cell(f"{gates:,}", value=gates) if isinstance(gates, int) else Cell(),
        "Paper: ms": Cell(whole_milliseconds(paper[LOGIC_TIME]) if paper else ""),
        "Notes": Cell(entry_note(task, entry)),
    }


def entry_note(task: TaskResults, entry: Entry) -> str:
    standing = task.standing(entry.module)
    notes = []
    if entry.is_ceiling:
        notes.append(CEILING_NOTE)
    if entry.status == "unsupported":
        notes.append(": ".join(filter(None, ["unsupported", _reason(entry)])))
    if entry.failed:
        score = f", counted as 0 (mean {percent(standing.score)})" if standing else ""
        notes.append(f"{len(entry.failed)} failed{score}")
    if standing and standing.missing:
        notes.append(f"{standing.missing} missing")
    if standing and standing.note:
        notes.append(standing.note)
    if entry.replicas:
        notes.append(counted(entry.replicas, "replica"))
    return "; ".join(notes)


def _reason(entry: Entry) -> str:
    return textwrap.shorten(str(entry.first("reason") or ""), 90, placeholder="...")


def footnotes(lines: Sequence[Line]) -> list[str]:
    """The Notes column as sentences, for tables that have no room for it."""
    noted = grouped((line for line in lines if line["Notes"].text), lambda line: line["Notes"].text)
    return [
        f"{', '.join(line['Module'].text for line in same)}: {note}."
        for note, same in noted.items()
    ]


def overall_notes(board: Board) -> list[str]:
    notes = []
    if board.overall.shared_standings:
        notes.append("Shared tasks are those that every module ran; # is the rank on them alone.")
    if flagged := [task.name for task in board.tasks if task.has_shortcut]:
        more = f" and {len(flagged) - NAMED_TASKS} more" * (len(flagged) > NAMED_TASKS)
        names = ", ".join(flagged[:NAMED_TASKS])
        notes.append(f"A reasoning shortcut caps image accuracy on {names}{more}.")
    mixed = [
        module
        for module, entries in grouped(board.entries, lambda entry: entry.module).items()
        if len({entry.first("module_hash") for entry in entries} - {None}) > 1
    ]
    if mixed:
        notes.append(f"The source code differs between tasks for {', '.join(sorted(mixed))}.")
    return notes


def task_notes(task: TaskResults) -> list[str]:
    notes = [verdict(task.standings[task.metric])]
    if task.metric != IMAGE:
        notes.append("Ranked on sequence accuracy, since the images' classes are unknown.")
    if task.has_shortcut:
        notes.append(f"A reasoning shortcut caps image accuracy ({task.shortcut}).")
    if task.shortcut == "unknown":
        notes.append("Whether this task has a reasoning shortcut is unknown.")
    if not task.paired:
        notes.append("Warning: runs of one seed saw different data, so they are not true pairs.")
    return notes


def board_notes(board: Board) -> list[str]:
    notes = [rig_note(board)]
    if board.has_paper:
        notes.append(paper_note(board.edition.suite))
    return list(filter(None, notes))


def rig_note(board: Board) -> str:
    if len(board.rigs) < 2:
        return "".join(f"Times: {rig}." for rig in board.rigs)
    rigs = "; ".join(f"({board.rig_mark(rig)}) {rig}" for rig in board.rigs)
    return f"Compare only times with the same letter: {rigs}."


def pages[T](items: Sequence[T], size: int) -> list[Sequence[T]]:
    """As few pages of at most `size` as will do, evenly filled."""
    count = -(-len(items) // size)
    ends = [len(items) * page // count for page in range(1, count + 1)]
    return [items[start:end] for start, end in pairwise([0, *ends])]


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def milliseconds(seconds: float) -> str:
    return whole_milliseconds(seconds) if seconds >= 0.1 else f"{1000 * seconds:#.3g}".rstrip(".")


def whole_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.0005 else f"{p:.3f}"


def _accuracy(mean: float | None, spread: Estimate | None = None, best: bool = False) -> Cell:
    if mean is None:
        return Cell()
    aside = f"± {percent(spread.std)}" if spread and spread.std is not None else ""
    return Cell(percent(mean), aside, best, mean)


def _interval(estimate: Estimate | None) -> Cell:
    if estimate is None or estimate.low is None or estimate.high is None:
        return Cell()
    return Cell(f"{percent(estimate.low)}\u2013{percent(estimate.high)}", value=estimate.low)


def _share(share: float | None) -> Cell:
    return Cell() if share is None else Cell(f"{share:.0%}", value=share)


def _test(test: Comparison | None) -> Cell:
    return Cell(p_value(test.p), f"({p_value(test.p_holm)})", value=test.p) if test else Cell()


def _rank(standing: Standing | None) -> Cell:
    if standing is None or standing.rank is None or standing.strict_rank is None:
        return Cell("\u2013")
    span = "\u2013".join(map(str, sorted({standing.rank, standing.strict_rank})))
    return Cell(span, bold=standing.best, value=standing.strict_rank)
