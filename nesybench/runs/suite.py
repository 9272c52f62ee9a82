"""Running a suite: reuse what the folder holds, train the rest, store each run as it ends."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from nesybench import registry, training
from nesybench.errors import InputError
from nesybench.results import grouped
from nesybench.runs import cluster
from nesybench.runs.dispatch import Worker, dispatch
from nesybench.runs.monitor import Monitor
from nesybench.runs.plan import (
    Method,
    Run,
    arrange,
    make_setup,
    pair_up,
    plugin_images,
    read_seeds,
    read_shard,
)
from nesybench.runs.plugins import Plugins
from nesybench.runs.process import ProcessWorker
from nesybench.runs.record import Record
from nesybench.runs.resources import gpu_of_each, share_machine
from nesybench.runs.store import Store, file_name
from nesybench.tasks import check_task, load_suite, readings
from nesybench.text import counted

_MAX_TIME_LIMIT = 10**9


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `nesybench run`. docs/running.md describes them."""

    tasks: str | Sequence[str] | None = None
    modules: str | Sequence[str] | None = None
    seeds: int | str | Sequence[int] | None = None
    epochs: int | None = None
    validation: bool = False
    out: str | Path | None = None
    data_dir: str | Path | None = None
    device: str = "cpu"
    backend: str | None = None
    precision: str = "float32"
    jobs: int | str | None = None
    threads: int | None = None
    shard: str | None = None
    ray: str | None = None
    time_limit: float | None = None
    save_weights: bool = False

    def __post_init__(self) -> None:
        for name, count in (("jobs", self.workers), ("threads", self.threads)):
            if count is not None and not (isinstance(count, int) and count >= 1):
                raise InputError(f"{name} must be a whole number from 1 up, not {count!r}")
        if self.time_limit is not None and not 0 < self.time_limit <= _MAX_TIME_LIMIT:
            raise InputError(f"the time limit must be above 0 and at most {_MAX_TIME_LIMIT:,} s")

    @property
    def workers(self) -> int | None:
        """The number asked for, or None for as many as fit."""
        if self.jobs is None:
            return None if self.ray else 1
        if self.jobs == "all":
            return None
        try:
            return int(self.jobs)
        except ValueError:
            raise InputError(f"jobs must be a number or 'all', not {self.jobs!r}") from None


def carry_out(suite: str | Path, options: Options, console: Console) -> tuple[list[Record], Path]:
    """The record of every run asked for, new or reused, and the path of results.csv."""
    name, runs = _plan(suite, options)
    store = Store(Path(options.out or Path("results", file_name(name))).expanduser(), console.print)
    pending = [run for run in runs if not _reusable(store, run)]
    _announce(store, runs, pending, console)
    with ExitStack() as stack:
        workers: list[Worker] = []
        if pending:
            pending = _hire(pending, len(runs), options, workers, stack, console)
            # The workers import their libraries meanwhile.
            _check(pending, console)
        # An edit that was undone makes its earlier runs the current ones again.
        reused = [record for run in runs if (record := _reusable(store, run))]
        store.add(record for record in reused if not store.is_shown(record))
        store.update_table()
        if pending:
            stack.callback(store.update_table)
            with Monitor(pending, len(workers), console) as monitor:
                for run in runs:
                    if (record := _reusable(store, run)) and record.status == "ok":
                        monitor.estimate.observe(run, record)
                dispatch(pending, workers, _Bookkeeper(store, monitor))
    _warn_of_old_sources(store, runs, console)
    return [record for run in runs if (record := store.find(run.key))], store.table


def _plan(source: str | Path, options: Options) -> tuple[str, list[Run]]:
    suite = load_suite(source)
    chosen, modules = suite.select(options.tasks), options.modules
    tasks = [task.changed(options.epochs, options.validation) for task in chosen]
    seeds = read_seeds(suite.seeds if options.seeds is None else options.seeds)
    shard = read_shard(options.shard)
    setup = make_setup(options.device, options.backend, options.precision, options.save_weights)
    data_dir = Path(options.data_dir).expanduser().resolve() if options.data_dir else None
    cells = pair_up(tasks, registry.split_modules(modules) if isinstance(modules, str) else modules)
    images = {task.name: plugin_images(task, data_dir) for task in tasks}
    return suite.name, [
        Run(task, method, seed, setup, data_dir, images=images[task.name])
        for (task, method), seed in arrange(cells, seeds, shard)
    ]


def _reusable(store: Store, run: Run) -> Record | None:
    record = store.find(run.key)
    if record is None or record.status == "failed":
        return None
    if run.setup.keep_weights and record.status == "ok" and not store.has_weights(record):
        return None
    return record


def _announce(store: Store, runs: list[Run], pending: list[Run], console: Console) -> None:
    stored = {(record.cell, record.row["seed"]): record.fingerprint for record in store.shown()}
    causes: Counter[str] = Counter()
    for run in pending:
        if record := store.find(run.key):
            failed = record.status == "failed"
            causes["that failed before" if failed else "to save the weights"] += 1
        elif (run.cell, run.seed) in stored:
            causes["whose task or module source has changed"] += 1
    console.print(
        f"{counted(len(runs), 'run')}: {len(runs) - len(pending):,} reused from {store.folder}, "
        f"{len(pending):,} to train."
    )
    for cause, count in causes.items():
        console.print(f"Repeating {count:,} {cause}. The earlier records stay in runs.jsonl.")
    current = {run.cell: run.key[1] for run in runs}
    left_out = stored.keys() - {(run.cell, run.seed) for run in runs}
    if outdated := sum(c in current and stored[c, seed] != current[c] for c, seed in left_out):
        console.print(f"That change also takes {counted(outdated, 'row')} of other seeds away.")


def _hire(
    pending: list[Run],
    planned: int,
    options: Options,
    workers: list[Worker],
    stack: ExitStack,
    console: Console,
) -> list[Run]:
    """Start the workers, and return the runs with the share of the machine that each gets."""
    plugins, limit = Plugins.needed_by(pending), options.time_limit
    if options.ray:
        stack.enter_context(cluster.connected(options.ray))
        threads = options.threads or 1
        jobs, share = cluster.share_cluster(options.device, options.workers, threads)
        for _ in pending[:jobs]:
            workers.append(cluster.RayWorker(plugins, threads, limit, share))
            stack.callback(workers[-1].close)
    else:
        jobs, threads = share_machine(
            options.device, options.workers, options.threads, planned, console.print
        )
        for gpu in gpu_of_each(options.device, min(jobs, len(pending))):
            workers.append(ProcessWorker(plugins, threads, limit, gpu))
            stack.callback(workers[-1].close)
    return [replace(run, threads=threads, jobs=jobs) for run in pending]


def _check(runs: list[Run], console: Console) -> None:
    """Refuse a task that can't be trained before any other is."""
    for first, *others in grouped(runs, lambda run: run.task.name).values():
        training.find_perception(first.task.perception)
        check_task(first.task, first.data_dir, sorted({run.seed for run in [first, *others]}))
        for line in readings(first.task):
            console.print(f"{first.task.name}, {line}")


def _warn_of_old_sources(store: Store, runs: list[Run], console: Console) -> None:
    rows = [record.row for record in store.shown()]
    current = {run.method.label: run.method.hash for run in runs}
    # An edit to one file changes every module in it, whether this command ran it or not.
    for label in {row["module"] for row in rows} - current.keys():
        with suppress(InputError):
            current[label] = Method.find(label).hash
    old = Counter(
        row["module"]
        for row in rows
        if current.get(row["module"], row["module_hash"]) != row["module_hash"]
    )
    for module, count in old.items():
        console.print(
            f"{store.table} still has {counted(count, 'row')} from an earlier source of {module}, "
            "which this command left out. Run them again before you compare them."
        )


@dataclass(frozen=True)
class _Bookkeeper:
    store: Store
    monitor: Monitor

    def wanted(self, run: Run) -> bool:
        """False once the run is stored, perhaps by another command on the same folder."""
        return not _reusable(self.store, run)

    def advanced(self, run: Run, epochs: int) -> None:
        self.monitor.advanced(run, epochs)

    def finished(self, run: Run, record: Record | None) -> None:
        if record is not None and self.wanted(run):
            self.store.add([record])
        self.store.update_table_if_due()
        self.monitor.finished(run, record)

    def tick(self) -> None:
        self.store.update_table_if_due()
        self.monitor.tick()
