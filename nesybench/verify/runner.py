"""Runs every check, and gives the verdict."""

from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from nesybench.errors import InputError
from nesybench.results import Paths
from nesybench.tasks.sources import data_folder
from nesybench.verify.claims import Check, read_claims
from nesybench.verify.replay import Replay, replay
from nesybench.verify.report import has_faults, report
from nesybench.verify.stored import check_rows, check_stored
from nesybench.verify.tasks import check_data, check_tasks


def verify(
    results: Paths,
    suite_files: Iterable[Path],
    data_dir: Path | None,
    plan: Replay | None,
    output: Console,
    progress: Console,
) -> bool:
    """Prints the report, and returns whether no row has a fault. `plan=None` trains nothing.

    Raises InputError, after the report, if no fault was found but the replays asked for could not
    be made: a script must not take that for success.
    """
    data_dir = data_folder(data_dir)
    if data_dir and not data_dir.is_dir():
        raise InputError(f"the data folder {data_dir} does not exist")
    claims = read_claims(results)
    if plan and (plan.tasks or plan.modules) and not any(map(plan.covers, claims)):
        raise InputError("no row matches --tasks and --modules")
    notes: list[str] = []
    check_rows(claims)
    check_tasks(claims, suite_files)
    check_stored(claims, notes.append)
    check_data(claims, data_dir, download=plan is not None)
    unable = 0
    if plan:
        if faulty := sum(map(has_faults, claims)):
            progress.print(f"Rows with a fault before any replay: {faulty:,}.")
        unable = replay(claims, plan, data_dir, progress)
    else:
        for claim in filter(lambda claim: claim.finished, claims):
            claim.skip("--no-train was given", Check.REPLAY)
    for line in report(claims, notes, plan.allowance if plan else ""):
        output.print(line)

    if any(map(has_faults, claims)):
        return False
    if plan and not any(claim.outcome(Check.REPLAY) in ("passed", "close") for claim in claims):
        raise InputError("no row could be replayed; the report above says why")
    if plan and plan.sample is None and unable:
        raise InputError(f"--all was given, but {unable:,} of the rows could not be replayed")
    return True
