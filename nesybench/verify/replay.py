"""Training rows again, and comparing what comes out with what they claim."""

import os
import random
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from rich.console import Console

from nesybench import registry
from nesybench.engine import BACKENDS
from nesybench.errors import InputError
from nesybench.results import ACCURACIES, CIRCUMSTANCES, JOURNAL_FILE, ROUNDING, grouped
from nesybench.runs.dispatch import dispatch
from nesybench.runs.monitor import Monitor
from nesybench.runs.plan import Method, Run, make_setup
from nesybench.runs.plugins import Plugins
from nesybench.runs.process import ProcessWorker
from nesybench.runs.provenance import provenance
from nesybench.runs.record import Record
from nesybench.runs.resources import cores, gpu_of_each, gpus, share_machine
from nesybench.text import fits, split_names
from nesybench.verify.claims import Check, Claim, differences
from nesybench.verify.stored import NAMES

# Multiples of the tolerance. A test set has far fewer sequences than images, and balanced
# accuracy hangs on the few with the rarer label. Majority accuracy owes nothing to training.
_SLACK = {"sequence_accuracy": 2, "balanced_accuracy": 4, "majority_accuracy": 0}


@dataclass(frozen=True, kw_only=True)
class Replay:
    """Which rows to train again, and how. `sample=None` means all of them."""

    sample: int | None
    sample_seed: int | None
    tasks: str | None
    modules: str | None
    device: str | None
    jobs: int
    tolerance: float

    @property
    def allowance(self) -> str:
        wider = [f"{name} {self.tolerance * slack:g}" for name, slack in _SLACK.items() if slack]
        return ", ".join([f"image accuracies {self.tolerance:g}", *wider])

    def covers(self, claim: Claim) -> bool:
        tasks = ["*"] if self.tasks is None else split_names(self.tasks)
        modules = ["*"] if self.modules is None else registry.split_modules(self.modules)
        task, module = claim.cells("task", "module")
        return any(fits(task, name) for name in tasks) and any(fits(module, m) for m in modules)


def replay(claims: Sequence[Claim], plan: Replay, data_dir: Path | None, console: Console) -> int:
    """Returns how many of the rows asked for could not be replayed on this machine."""
    finished = [claim for claim in claims if claim.finished]
    methods: dict[str, Method] = {}
    runs: dict[Claim, Run] = {}
    unable = 0
    for claim in finished:
        if not plan.covers(claim):
            claim.skip("left out by --tasks or --modules", Check.REPLAY)
            continue
        try:
            runs[claim] = _run(claim, methods, plan.device, data_dir)
            claim.skip("not in the sample; --all replays every row", Check.REPLAY)
        except InputError as error:
            claim.skip(str(error), Check.REPLAY)
            unable += 1
    # Copies of a row are settled by one training.
    chosen = list(grouped(runs, lambda claim: (runs[claim].key, runs[claim].threads)).values())
    if plan.sample is not None and plan.sample < len(chosen):
        # Drawn afresh, so that whoever wrote the file can't know which rows will be tried.
        seed = random.randrange(1, 10**6) if plan.sample_seed is None else plan.sample_seed
        console.print(f"Replaying {plan.sample:,} of {len(chosen):,} runs (--sample-seed {seed}).")
        chosen = random.Random(seed).sample(chosen, plan.sample)
    cells = grouped(finished, _cell)
    # Neighbours share their data, and a worker's thread count is fixed when it starts.
    firsts = sorted((group[0] for group in chosen), key=lambda c: c.cells("suite", "task", "seed"))
    copies = {group[0]: group for group in chosen}
    for batch in grouped(firsts, lambda c: (runs[c].setup.device, runs[c].threads)).values():
        records = _train([runs[claim] for claim in batch], plan.jobs, console)
        for first, record in zip(batch, records, strict=True):
            for claim in copies[first]:
                _judge(claim, record, plan.tolerance, cells[_cell(claim)])
    return unable


def _cell(claim: Claim) -> tuple[object, ...]:
    return claim.cells(*(name for name in NAMES if name != "seed"))


def _run(claim: Claim, methods: dict[str, Method], device: str | None, data: Path | None) -> Run:
    """The run that comes nearest to the row's here. InputError says why there is none."""
    row = claim.row
    if claim.task is None:
        raise InputError("the task is not confirmed")
    if not claim.has_images:
        raise InputError("the data can't be made here")
    if row["module"] not in methods:
        # The name is only looked up, and its options are only read as literals.
        name = registry.ModuleChoice.parse(row["module"]).name
        if name != registry.SUPERVISED and name not in registry.modules():
            raise InputError(f"the module {name!r} is not installed; give its file by --plugin")
        methods[row["module"]] = Method.find(row["module"])
    method = methods[row["module"]]
    if row["module_version"] not in (None, method.version, method.version.removesuffix(".0")):
        raise InputError(
            f"the module {method.name!r} is at version {method.version} here, and the rows are of "
            f"version {row['module_version']}"
        )
    device = device or ("cuda" if row["device"] == "cuda" and gpus() else "cpu")
    # More threads than cores are slow, and worth it only where they can make a replay exact.
    most = (os.cpu_count() or 1) if row["machine"] == provenance("cpu")["machine"] else cores()
    setup = make_setup(device, None, row["precision"] or "float32")
    run = Run(claim.task, method, row["seed"], setup, data, min(row["threads"] or 1, most))
    return _with_backend(run, claim) if device == row["device"] else run


def _with_backend(run: Run, claim: Claim) -> Run:
    """The journal knows which back end was asked for; a row only which one its module used."""
    options = {name: replace(run, setup=replace(run.setup, backend=name)) for name in BACKENDS}
    for option in (run, *options.values()):
        if claim.stored and option.cell == claim.stored.cell:
            return option
    # A plain PyTorch module says `torch` whatever evaluated its predicates.
    return run if claim.row["gates_per_instant"] is None else options.get(claim.row["backend"], run)


def _train(runs: list[Run], jobs: int, console: Console) -> list[Record]:
    device, threads = runs[0].setup.device, runs[0].threads
    jobs, _ = share_machine(device, jobs, min(threads, cores()), len(runs), console.print)
    plugins = Plugins.needed_by(runs)
    with ExitStack() as stack:
        workers = []
        for gpu in gpu_of_each(device, jobs):
            workers.append(ProcessWorker(plugins, threads, None, gpu))
            stack.callback(workers[-1].close)
        collector = _Collector(stack.enter_context(Monitor(runs, jobs, console)))
        dispatch(runs, workers, collector)
    return [collector.records[run.key] for run in runs]


class _Collector:
    def __init__(self, monitor: Monitor) -> None:
        self.records: dict[object, Record] = {}
        self.advanced, self.tick, self._show = monitor.advanced, monitor.tick, monitor.finished

    def wanted(self, run: Run) -> bool:
        return True

    def finished(self, run: Run, record: Record | None) -> None:
        assert record is not None
        self.records[run.key] = record
        self._show(run, record)


def _judge(claim: Claim, record: Record, tolerance: float, cell: list[Claim]) -> None:
    row, again = claim.row, record.row
    if record.status != "ok":
        claim.judge(Check.REPLAY, [f"the replay ended as {record.status}: {again['reason']}"])
        return
    scores = {name: again.get(name) for name in ACCURACIES if row[name] is not None}
    changed = [name for name in CIRCUMSTANCES if row[name] != again.get(name)]
    if not changed:
        exact = scores | {"gates_per_instant": again.get("gates_per_instant")}
        faults = differences(row, exact, "the replay") or _stored_faults(claim, record)
        claim.judge(Check.REPLAY, faults)
        return
    gaps = [
        gap
        for name, score in scores.items()
        for gap in differences(row, {name: score}, "the replay", tolerance * _SLACK.get(name, 1))
    ]
    because = f"the replay had another {', '.join(changed)}"
    if gaps:
        claim.findings[Check.REPLAY] = "apart", "; ".join([*gaps, because, *_spread(claim, cell)])
    else:
        widest = max(abs(row[name] - again[name]) for name in scores)
        claim.findings[Check.REPLAY] = "close", f"at most {widest:.4f} apart; {because}"


def _stored_faults(claim: Claim, record: Record) -> list[str]:
    stored = claim.stored
    if stored is None or claim.outcome(Check.STORED) != "passed":
        return []
    faults = [
        f"the {name} curve in {JOURNAL_FILE} is not the replay's"
        for name, curve in record.curves.items()
        if not _same_curve(curve, stored.curves.get(name, []))
    ]
    if stored.confusion != record.confusion:
        faults.append(f"the confusion matrices in {JOURNAL_FILE} are not the replay's")
    return faults


def _same_curve(first: list[float | None], second: list[float | None]) -> bool:
    a, b = np.array(first, dtype=float), np.array(second, dtype=float)
    return a.shape == b.shape and np.allclose(a, b, ROUNDING, ROUNDING, equal_nan=True)


def _spread(claim: Claim, cell: list[Claim]) -> list[str]:
    """How much chance moves this module on this task, to help a reader weigh a gap."""
    metric = "sequence_accuracy" if claim.row["image_accuracy"] is None else "image_accuracy"
    others = [other.row[metric] for other in cell if other.row["seed"] != claim.row["seed"]]
    known = [score for score in others if score is not None]
    if len(known) < 2:
        return []
    return [f"the rows of other seeds have {metric} from {min(known):.3f} to {max(known):.3f}"]
