"""One module on one task: its runs, reduced to one value per seed and then to estimates."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from nesybench.leaderboard.ranking import Scores
from nesybench.leaderboard.statistics import Estimate, estimate
from nesybench.registry import SUPERVISED
from nesybench.results import ACCURACIES, TIMES, Row, grouped, has_collapsed
from nesybench.text import counted

IMAGE = "image_accuracy"
SEQUENCE = "sequence_accuracy"
LOGIC_TIME = "logic_seconds_per_epoch"
PERMUTED = "permuted_image_accuracy"
CEILING_NOTE = "a ceiling, trained on image labels"


@dataclass(frozen=True)
class Rig:
    """The conditions within which times can be compared."""

    hardware: str
    device: str
    threads: int | None
    jobs: int | None
    captured: bool

    def __str__(self) -> str:
        parts = [
            self.hardware or "unknown hardware",
            self.device,
            counted(self.threads, "thread") if self.threads else "",
            f"{self.jobs} runs at once" if (self.jobs or 1) > 1 else "",
            "captured" if self.captured else "uncaptured" if self.device == "cuda" else "",
        ]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Timing:
    rig: Rig
    backend: str
    runs: int
    times: dict[str, Estimate]


@dataclass(frozen=True)
class Entry:
    module: str
    """The name shown, which tells versions of one module apart."""
    rows: list[Row]
    finished: frozenset[int]
    failed: frozenset[int]
    values: dict[str, dict[int, float]]
    """By accuracy and seed. Replicas are averaged."""
    accuracies: dict[str, Estimate]
    collapsed: float | None
    timings: list[Timing]

    @property
    def is_ceiling(self) -> bool:
        return bool(self.rows[0]["module"] == SUPERVISED)

    @property
    def status(self) -> str:
        return "ok" if self.finished else "failed" if self.failed else "unsupported"

    @property
    def competes(self) -> bool:
        return not self.is_ceiling and self.status != "unsupported"

    @property
    def replicas(self) -> int:
        return sum(row["status"] == "ok" for row in self.rows) - len(self.finished)

    def mean(self, metric: str) -> float | None:
        return self.accuracies[metric].mean if metric in self.accuracies else None

    def scores(self, metric: str) -> Scores:
        return {seed: self.values[metric].get(seed) for seed in self.finished | self.failed}

    def first(self, column: str) -> object:
        """The first value that any row gives for a column."""
        return next((row[column] for row in self.rows if row[column] not in (None, "")), None)


def make_entry(module: str, rows: list[Row]) -> Entry:
    ok = [row for row in rows if row["status"] == "ok"]
    finished = frozenset(row["seed"] for row in ok)
    supported = any(row["status"] != "unsupported" for row in rows)
    failed = frozenset(row["seed"] for row in rows if supported) - finished
    values = {metric: _by_seed(ok, metric) for metric in ACCURACIES}
    classes = next((row["classes"] for row in rows if row["classes"]), None)
    collapses = [has_collapsed(value, classes) for value in values[IMAGE].values()]
    timings = [
        Timing(rig, backend, len({row["seed"] for row in same}), times)
        for (rig, backend), same in grouped(ok, lambda row: (_rig(row), row["backend"])).items()
        if (times := _estimates({column: _by_seed(same, column) for column in TIMES}))
    ]
    collapsed = fmean(collapses) if collapses else None
    return Entry(module, rows, finished, failed, values, _estimates(values), collapsed, timings)


def _rig(row: Row) -> Rig:
    kind_of_device = row["device"].partition(":")[0]
    return Rig(row["hardware"], kind_of_device, row["threads"], row["jobs"], bool(row["captured"]))


def _by_seed(rows: Iterable[Row], column: str) -> dict[int, float]:
    seeds = grouped((row for row in rows if row[column] is not None), lambda row: row["seed"])
    return {seed: fmean([row[column] for row in same]) for seed, same in seeds.items()}


def _estimates(values: dict[str, dict[int, float]]) -> dict[str, Estimate]:
    return {
        name: found for name, by_seed in values.items() if (found := estimate(by_seed.values()))
    }
