"""A suite's overall order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from nesybench.leaderboard.entries import CEILING_NOTE
from nesybench.leaderboard.ranking import TOO_FEW, Standings, mean_score, verdict
from nesybench.leaderboard.statistics import Estimate, estimate
from nesybench.leaderboard.tasks import TaskResults, rank_across
from nesybench.results import ACCURACIES
from nesybench.text import counted


@dataclass(frozen=True)
class Total:
    """One module over the tasks that it ran, each task weighing the same."""

    module: str
    position: int | None
    """None for a module that lacks tasks or runs, and for the ceiling."""
    is_ceiling: bool
    tasks: int
    runs: int
    failed: int
    missing: int
    wins: int
    score: float | None
    shared_score: float | None
    """The score on the tasks that every competitor ran."""
    over_seeds: Estimate | None
    means: dict[str, float]
    collapsed: float | None
    note: str


@dataclass(frozen=True)
class Overall:
    metric: str
    totals: list[Total]
    standings: Standings
    shared_tasks: int
    shared_standings: Standings
    """Every competitor on the tasks that they all ran, if those are not all the tasks."""
    verdict: str


def make_overall(tasks: Sequence[TaskResults], metric: str) -> Overall:
    modules = sorted({module for task in tasks for module in task.entries})
    competitors = {module for task in tasks for module in task.standings[metric]}
    shared = [task for task in tasks if competitors <= task.standings[metric].keys()]
    totals = sorted((_total(module, tasks, shared, metric) for module in modules), key=_order)
    placed = [total.module for total in totals if not total.note]
    standings = rank_across(tasks, placed, metric)
    if len(placed) < len(competitors):
        # A module that was left out has not been beaten.
        standings = {module: replace(s, best=False) for module, s in standings.items()}
    for at, module in enumerate(placed):
        note = standings[module].note if module in standings else TOO_FEW
        totals[at] = replace(totals[at], position=at + 1, note=note)
    partial = 0 < len(shared) < len(tasks)
    on_shared = rank_across(shared, sorted(competitors), metric) if partial else {}

    summary = verdict(standings)
    if len(placed) < min(2, len(competitors)):
        summary = "No winner: fewer than two modules have all the runs of every task."
    elif len(placed) < len(competitors):
        summary += f" Only {len(placed)} of {len(competitors)} modules have all the runs."
    # Skipping a task earns no mention, but a module that can't take one may well lead the rest.
    leader = next((module for module, there in on_shared.items() if there.strict_rank == 1), None)
    if leader and leader not in placed and all(leader in task.entries for task in tasks):
        summary += (
            f" On the {counted(len(shared), 'task')} that every module ran, {leader} "
            f"{'beats every other' if on_shared[leader].best else 'has or shares first place'}."
        )
    return Overall(metric, totals, standings, len(shared), on_shared, summary)


def _order(total: Total) -> tuple[bool, bool, float, float, str]:
    # Scores on different tasks can't be compared, so an incomplete module goes by the shared ones.
    score = (total.shared_score if total.note else None) or total.score or 0.0
    shown = total.tasks > 0 if total.shared_score is not None else total.tasks
    return total.is_ceiling, bool(total.note), -shown, -round(score, 12), total.module


def _total(
    module: str, tasks: Sequence[TaskResults], shared: Sequence[TaskResults], metric: str
) -> Total:
    present = [task.entries[module] for task in tasks if module in task.entries]
    entries = [entry for entry in present if entry.status != "unsupported"]
    standings = [standing for task in tasks if (standing := task.standing(module, metric))]
    missing = sum(standing.missing for standing in standings)
    scores = [entry.scores(metric) for entry in entries]
    seeds = set.intersection(*map(set, scores)) if scores else set()
    # An interval from some of the runs would not belong to the mean of all of them.
    even = all(len(by_seed) == len(seeds) for by_seed in scores)
    by_seed = (fmean([runs[seed] or 0.0 for runs in scores]) for seed in seeds if even)
    on_shared = [task.entries.get(module) for task in shared]
    shared_scores = [mean_score(runs) for e in on_shared if e and (runs := e.scores(metric))]

    # A mean that leaves out a task can't stand beside one that doesn't.
    finished = [entry for entry in entries if entry.finished]
    known = [name for name in ACCURACIES if all(name in entry.accuracies for entry in finished)]

    notes = []
    if present[0].is_ceiling:
        notes.append(CEILING_NOTE)
    if len(present) < len(tasks):
        notes.append(f"not run on {counted(len(tasks) - len(present), 'task')}")
    if len(entries) < len(present):
        notes.append(f"unsupported on {counted(len(present) - len(entries), 'task')}")
    if missing:
        notes.append(f"{counted(missing, 'run')} missing")
    return Total(
        module=module,
        position=None,
        is_ceiling=present[0].is_ceiling,
        tasks=len(entries),
        runs=sum(len(entry.finished) for entry in entries),
        failed=sum(len(entry.failed) for entry in entries),
        missing=missing,
        wins=sum(standing.best for standing in standings),
        score=_mean([mean_score(runs) for runs in scores]),
        shared_score=_mean(shared_scores) if len(shared_scores) == len(shared) else None,
        over_seeds=estimate(by_seed),
        means={
            name: fmean([entry.accuracies[name].mean for entry in finished])
            for name in known
            if finished
        },
        collapsed=_mean([entry.collapsed for entry in entries]),
        note="; ".join(notes),
    )


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
