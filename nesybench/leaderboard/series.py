"""Tasks that differ in one number of their name, such as `mnist-set1-c4` or `mnist-c4-len20`."""

import re
from collections.abc import Sequence
from typing import Literal

from nesybench.leaderboard.tasks import TaskResults

type Axis = Literal["c", "len"]
type Series = dict[str, dict[int, TaskResults]]
"""By the rest of the name, then by the number."""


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


def aligned(series: Series) -> tuple[list[str], dict[int, list[TaskResults]]]:
    """The settings that have the longest series' numbers, and their tasks at each number.

    An average over them covers the same settings at every number.
    """
    numbers = sorted(max(series.values(), key=len))
    settings = [setting for setting, points in series.items() if points.keys() >= set(numbers)]
    return settings, {n: [series[setting][n] for setting in settings] for n in numbers}
