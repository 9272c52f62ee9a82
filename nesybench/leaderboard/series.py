"""Tasks that differ in one number of their name, such as `mnist-set1-c4` or `mnist-c4-len20`."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from nesybench.leaderboard.tasks import TaskResults

type Axis = Literal["c", "len"]
type Series = dict[str, dict[int, TaskResults]]
"""By the rest of the name, then by the number."""
type Points = dict[int, list[TaskResults]]
"""The tasks to average at each number."""


def series_of(tasks: Sequence[TaskResults], axis: Axis) -> Series:
    series: Series = {}
    for task in tasks:
        if number := re.search(rf"(?:^|-){axis}([1-9]\d{{0,8}})(?=-|$)", task.name):
            setting = (task.name[: number.start()] + task.name[number.end() :]).strip("-")
            series.setdefault(setting, {})[int(number[1])] = task
    return {setting: points for setting, points in series.items() if len(points) > 1}


def by_classes(tasks: Sequence[TaskResults]) -> Series:
    """The series in classes, unless these tasks are rather a study of length."""
    classes, lengths = series_of(tasks, "c"), series_of(tasks, "len")
    longest = [max(map(len, series.values()), default=0) for series in (classes, lengths)]
    return classes if longest[0] >= longest[1] else {}


def aligned(series: Series) -> Iterator[tuple[list[str], Points]]:
    """Groups of settings to average, and their tasks at each of the longest series' numbers.

    The first has every setting with those numbers. If some modules ran only part of it, a second
    has the settings where the most modules can be compared.
    """
    longest = max(series.values(), key=len)
    numbers = sorted(longest)
    settings = [setting for setting, points in series.items() if points.keys() >= set(numbers)]
    modules = {
        setting: set.intersection(*(series[setting][n].finishers for n in numbers))
        for setting in settings
    }
    most = max(modules.values(), key=len)
    fullest = [setting for setting in settings if modules[setting] >= most]
    for group in [settings] if fullest == settings else [settings, fullest]:
        yield group, {n: [series[setting][n] for setting in group] for n in numbers}


def covering(points: Points) -> set[str]:
    """The modules that have a mean over all the tasks of at least one point."""
    whole = (set.intersection(*(task.finishers for task in tasks)) for tasks in points.values())
    return set().union(*whole)
