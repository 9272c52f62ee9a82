"""Who beats whom on one metric, paired by seed."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from nesybench.leaderboard.statistics import Floats, holm, wilcoxon

ALPHA = 0.05
MIN_SEEDS = 5  # with fewer, the test cannot reach ALPHA
NAMED_LEADERS = 4
TOO_FEW = "too few seeds"

type Scores = Mapping[int, float | None]
"""A module's accuracy by seed; None for a run that failed."""


@dataclass(frozen=True)
class Comparison:
    """The test that one module is better than a rival."""

    pairs: int
    difference: float
    p: float
    p_holm: float


@dataclass(frozen=True)
class Standing:
    score: float
    """The mean accuracy, a failed run counting as 0."""
    missing: int
    rank: int | None
    strict_rank: int | None
    """The rank if every module's missing runs had failed."""
    best: bool
    against: dict[str, Comparison]
    note: str


type Tests = Mapping[str, Mapping[str, Comparison]]
"""By module and rival."""

type Standings = dict[str, Standing]
"""By module, the leader first."""


def rank_modules(scores: Mapping[str, Scores]) -> Standings:
    """Rank by the paired one-sided Wilcoxon test. docs/leaderboard.md gives the rules."""
    names = list(scores)
    tried = Counter(seed for by_seed in scores.values() for seed in by_seed)
    seeds = sorted(tried)
    table = np.array([[scores[name].get(seed, np.nan) or 0.0 for seed in seeds] for name in names])
    expected = np.array([2 * tried[seed] >= len(names) for seed in seeds])
    score = {name: round(mean_score(scores[name]), 12) for name in names}
    against = {name: _compare(at, table, names) for at, name in enumerate(names)}
    enough = {
        name
        for name in names
        if sum(value is not None for value in scores[name].values()) >= MIN_SEEDS
    }

    gaps = expected & np.isnan(table)
    # Leaving out bad seeds must gain nothing, so the tests are repeated with those as failures.
    strict = against
    if gaps.any():
        filled = np.where(gaps, 0.0, table)
        strict = {name: _compare(at, filled, names) for at, name in enumerate(names)}

    def rank(name: str, tests: Tests) -> int:
        return 1 + sum(_wins(tests[rival].get(name)) for rival in enough)

    def beats_all(name: str, tests: Tests) -> bool:
        return 0 < sum(map(_wins, tests[name].values())) == len(names) - 1

    standings = {}
    for at, name in enumerate(names):
        note = _why_unranked(name, enough, score, against[name])
        standings[name] = Standing(
            score=score[name],
            missing=int(gaps[at].sum()),
            rank=None if note else rank(name, against),
            strict_rank=None if note else rank(name, strict),
            best=not note and beats_all(name, against) and beats_all(name, strict),
            against=against[name],
            note=note,
        )

    def order(name: str) -> tuple[float, bool, float, str]:
        standing = standings[name]
        return standing.strict_rank or math.inf, standing.missing > 0, -standing.score, name

    return {name: standings[name] for name in sorted(names, key=order)}


def mean_score(scores: Scores) -> float:
    return math.fsum(value or 0.0 for value in scores.values()) / len(scores)


def verdict(standings: Standings) -> str:
    """One sentence on who won, or why nobody did."""
    first = [name for name, standing in standings.items() if standing.strict_rank == 1]
    if len(standings) < 2:
        return "No winner: there are fewer than two modules to compare."
    if not any(standing.against for standing in standings.values()) or not first:
        return f"No winner: too few seeds. The test needs {MIN_SEEDS} that two modules share."
    if standings[first[0]].best:
        return f"{first[0]} is significantly better than every other module."
    if len(first) > 1:
        named = f"{', '.join(first[:-1])} and {first[-1]}"
        leaders = named if len(first) <= NAMED_LEADERS else f"{len(first)} modules"
        return f"No winner: {leaders} share first place."
    return f"No winner: {first[0]} leads, but is not shown to beat every other module."


def _compare(at: int, table: Floats, names: list[str]) -> dict[str, Comparison]:
    differences = table[at] - table
    pairs = np.count_nonzero(~np.isnan(differences), axis=1)
    rivals = [row for row in range(len(names)) if row != at and pairs[row] >= MIN_SEEDS]
    if not rivals:
        return {}
    p = wilcoxon(differences[rivals])
    means = (np.nansum(differences[rivals], axis=1) / pairs[rivals]).round(12)
    columns = zip(rivals, means.tolist(), p.tolist(), holm(p).tolist(), strict=True)
    return {names[row]: Comparison(int(pairs[row]), *figures) for row, *figures in columns}


def _wins(comparison: Comparison | None) -> bool:
    return comparison is not None and comparison.p < ALPHA


def _why_unranked(
    name: str, enough: Collection[str], score: Mapping[str, float], tested: Collection[str]
) -> str:
    if name not in enough:
        return TOO_FEW
    # Otherwise a weak module would come first by running seeds that nobody else ran.
    untested = [rival for rival in enough if rival not in tested and score[rival] > score[name]]
    return f"too few seeds shared with {min(untested)}" if untested else ""
