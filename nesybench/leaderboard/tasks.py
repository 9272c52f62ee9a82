"""All the modules on one task, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from nesybench.errors import InputError
from nesybench.leaderboard.entries import IMAGE, SEQUENCE, Entry, make_entry
from nesybench.leaderboard.paper import Published
from nesybench.leaderboard.ranking import Comparison, Scores, Standing, Standings, rank_modules
from nesybench.results import Row, grouped

MAX_MODULES = 500
MAX_SEEDS = 2000


@dataclass(frozen=True)
class TaskResults:
    name: str
    entries: dict[str, Entry]
    """By module: the competitors in order, then unsupported modules, then the ceiling."""
    metric: str
    """What ranks the modules: sequence accuracy only where image classes are unknown."""
    standings: dict[str, Standings]
    """By accuracy."""
    shortcut: str
    paired: bool
    """Whether each seed gave every module the same data."""
    paper: Published

    @property
    def has_shortcut(self) -> bool:
        return self.shortcut not in ("", "none", "unknown")

    @property
    def finishers(self) -> set[str]:
        return {module for module, entry in self.entries.items() if entry.finished}

    @property
    def majority(self) -> float | None:
        """The sequence accuracy of a constant answer, over every seed that was run."""
        by_seed = {
            seed: share
            for entry in self.entries.values()
            for seed, share in entry.values["majority_accuracy"].items()
        }
        return fmean(by_seed.values()) if by_seed else None

    def standing(self, module: str, metric: str | None = None) -> Standing | None:
        return self.standings.get(metric or self.metric, {}).get(module)

    def is_best(self, module: str, metric: str) -> bool:
        standing = self.standing(module, metric)
        return standing is not None and standing.best


def make_task(name: str, modules: dict[str, list[Row]], paper: Published) -> TaskResults:
    rows = [row for runs in modules.values() for row in runs]
    by_seed = grouped(rows, lambda row: row["seed"])
    if len(modules) > MAX_MODULES or len(by_seed) > MAX_SEEDS:
        raise InputError(
            f"task {name} has {len(modules)} modules and {len(by_seed)} seeds; "
            f"the limits are {MAX_MODULES} and {MAX_SEEDS}"
        )
    entries = {module: make_entry(module, modules[module]) for module in sorted(modules)}
    metrics = [IMAGE, SEQUENCE] if _has_classes(rows) else [SEQUENCE]
    standings = {
        metric: rank_modules({m: e.scores(metric) for m, e in entries.items() if e.competes})
        for metric in metrics
    }
    order = dict.fromkeys(
        [*standings[metrics[0]], *sorted(entries, key=lambda module: entries[module].is_ceiling)]
    )
    # An example outweighs "none", which outweighs a search that gave up.
    shortcuts = {row["shortcut"] for row in rows}
    shortcut = max(
        shortcuts, key=lambda text: ({"": 0, "unknown": 1, "none": 2}.get(text, 3), text)
    )
    paired = all(len({row["data_hash"] for row in same} - {""}) < 2 for same in by_seed.values())
    ordered = {module: entries[module] for module in order}
    return TaskResults(name, ordered, metrics[0], standings, shortcut, paired, paper)


def _has_classes(rows: list[Row]) -> bool:
    finished = [row for row in rows if row["status"] == "ok"]
    without = [row for row in finished if row[IMAGE] is None]
    if 0 < len(without) < len(finished):
        row = without[0]
        raise InputError(
            f"{row['source']}, line {row['line']}: {IMAGE} is empty in an ok row, though other "
            f"runs of {row['task']} have one; restore it, or set the status to failed"
        )
    return not without


def rank_across(tasks: Sequence[TaskResults], modules: Sequence[str], metric: str) -> Standings:
    """Rank modules that ran all these tasks, on each seed's mean over the tasks."""
    scores: dict[str, Scores] = {}
    for module in modules:
        by_task = [task.entries[module].scores(metric) for task in tasks]
        seeds = sorted(set.intersection(*map(set, by_task)))
        means = {seed: fmean([runs[seed] or 0.0 for runs in by_task]) for seed in seeds}
        if means:
            finished = {seed for seed in seeds if any(runs[seed] is not None for runs in by_task)}
            scores[module] = {seed: means[seed] if seed in finished else None for seed in seeds}
    return rank_modules(scores)


def against_leader(standings: Standings, module: str) -> Comparison | None:
    """The test that the first module in the standings is better than this one."""
    return next(iter(standings.values())).against.get(module) if standings else None
