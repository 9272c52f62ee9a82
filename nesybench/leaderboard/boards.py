"""A board is everything known about one edition of a suite. Every output is a view of boards."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from nesybench.errors import InputError
from nesybench.leaderboard.entries import IMAGE, SEQUENCE, Entry, Rig, Timing
from nesybench.leaderboard.overall import Overall, make_overall
from nesybench.leaderboard.paper import PAPER_MODULES, published
from nesybench.leaderboard.rows import Edition, sort_rows
from nesybench.leaderboard.tasks import TaskResults, make_task
from nesybench.results import Row
from nesybench.text import natural_key


@dataclass(frozen=True)
class Board:
    edition: Edition
    title: str
    slug: str
    """Unique among the boards, and safe in a file name, a URL or a LaTeX label."""
    tasks: list[TaskResults]
    overall: Overall

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for task in self.tasks for entry in task.entries.values()]

    @cached_property
    def modules(self) -> list[str]:
        """In the paper's order, then by name, with the ceiling last."""
        ceilings = {entry.module: entry.is_ceiling for entry in self.entries}
        return sorted(ceilings, key=lambda module: (ceilings[module], paper_order(module)))

    @cached_property
    def rigs(self) -> list[Rig]:
        return rigs_of(self.tasks)

    @property
    def is_complete(self) -> bool:
        """Whether every competitor has an overall rank."""
        return not any(total.note for total in self.overall.totals if not total.is_ceiling)

    @property
    def has_paper(self) -> bool:
        return any(task.paper for task in self.tasks)

    def timing(self, entry: Entry, rig: Rig | None = None) -> Timing | None:
        """The one timing that stands for an entry: from `rig`, or the commonest rig that it has."""
        return min(
            (timing for timing in entry.timings if rig in (None, timing.rig)),
            key=lambda timing: (self.rigs.index(timing.rig), -timing.runs, timing.backend),
            default=None,
        )

    def with_backend(self, module: str, rig: Rig | None = None) -> str:
        """The module's name as it stands beside its times."""
        entries = [task.entries[module] for task in self.tasks if module in task.entries]
        backends = {found.backend for entry in entries if (found := self.timing(entry, rig))} - {""}
        return f"{module} ({', '.join(sorted(backends))})" if backends else module

    def rig_mark(self, rig: Rig) -> str:
        """The letter that tells a rig's times from the others', where there are others."""
        at = self.rigs.index(rig)
        return chr(ord("a") + at % 26) * (1 + at // 26) if len(self.rigs) > 1 else ""


def make_boards(results: pd.DataFrame) -> list[Board]:
    """Boards for the rows of `read_results`: standard, complete, the paper's and large first."""
    if results.empty:
        raise InputError("the results files hold no rows")
    editions = sort_rows(results)
    versions = Counter(suite for suite, _ in {(e.suite, e.version) for e in editions})

    def order(edition: Edition) -> tuple[bool, bool, int, str, int, str]:
        size = sum(map(len, editions[edition].values()))
        ours = not any(published(edition, task) for task in editions[edition])
        settings = edition.settings
        return bool(settings), ours, -size, edition.suite, -(edition.version or 0), settings

    boards: dict[str, Board] = {}
    for edition in sorted(editions, key=order):
        title = edition.suite
        if versions[edition.suite] > 1:
            title += f" v{'?' if edition.version is None else edition.version}"
        if edition.settings:
            title += f" ({edition.settings})"
        slug = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80] or "suite"
        while slug in boards:
            slug += f"-{len(boards)}"
        boards[slug] = _make_board(edition, title, slug, editions[edition])
    return sorted(boards.values(), key=lambda b: (bool(b.edition.settings), not b.is_complete))


def rigs_of(tasks: Iterable[TaskResults]) -> list[Rig]:
    """The one that timed the most entries comes first."""
    entries = (entry for task in tasks for entry in task.entries.values())
    counts = Counter(timing.rig for entry in entries for timing in entry.timings)
    return sorted(counts, key=lambda rig: (-counts[rig], str(rig)))


def paper_order(module: str) -> tuple[int, str]:
    return (*PAPER_MODULES, module).index(module), module


def _make_board(
    edition: Edition, title: str, slug: str, rows: dict[str, dict[str, list[Row]]]
) -> Board:
    names = sorted(rows, key=natural_key)
    tasks = [make_task(name, rows[name], published(edition, name)) for name in names]
    metric = IMAGE if all(task.metric == IMAGE for task in tasks) else SEQUENCE
    return Board(edition, title, slug, tasks, make_overall(tasks, metric))
