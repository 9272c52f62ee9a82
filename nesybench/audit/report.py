"""Everything that `nesybench audit` says about a task."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from nesybench.audit.encoding import Traces
from nesybench.audit.problem import Problem
from nesybench.audit.search import Search
from nesybench.audit.share import Share, positive_share
from nesybench.audit.shortcuts import Shortcuts, find_shortcuts
from nesybench.audit.solver import Budget, OutOfBudget
from nesybench.tasks import Task


@dataclass(frozen=True)
class Audit:
    """None stands for a question that was still open when the time ran out."""

    positives: Share
    can_be_true: bool | None = None
    can_be_false: bool | None = None
    shortcuts: Shortcuts = field(default_factory=Shortcuts)
    mappings: tuple[str, ...] = ()
    """The shortcuts found, those that move the fewest classes first."""
    complete: bool = False
    """Whether `mappings` holds every shortcut."""


def audit_task(task: Task, seconds: float = 30.0, limit: int = 20) -> Audit:
    """Audit a task, searching for at most `seconds` and for at most `limit` shortcuts."""
    problem, audit = Problem.of(task), Audit(positive_share(task))
    mappings: list[str] = []
    with suppress(OutOfBudget):
        traces = Traces(problem, Budget(seconds=seconds))
        audit = replace(audit, can_be_true=traces.can_be(True))
        audit = replace(audit, can_be_false=traces.can_be(False))
        search = Search(traces)
        audit = replace(audit, shortcuts=find_shortcuts(search))
        for mapping in search.find_all():
            if len(mappings) == limit:
                break
            mappings.append(problem.describe(mapping))
        else:
            audit = replace(audit, complete=audit.shortcuts.exist is not None)
    return replace(audit, mappings=tuple(sorted(mappings, key=lambda m: (m.count("->"), m))))
