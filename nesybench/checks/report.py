"""What the checks found."""

import textwrap
from dataclasses import dataclass
from typing import Literal

from nesybench.checks.cases import Case


@dataclass(frozen=True)
class Finding:
    """One check's outcome. A failure has a small `example`, with its exact tensors."""

    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    example: Case | None = None

    def __str__(self) -> str:
        status = self.status.upper() if self.status == "failed" else self.status
        line = f"{status:8}{self.check:18}{self.detail}"
        if self.example is None:
            return line
        return f"{line}\n{textwrap.indent(str(self.example), ' ' * 10)}"


@dataclass(frozen=True)
class Report:
    """`specs` counts those that the module took, and `declined` those that it did not."""

    module: str
    specs: int
    declined: int
    findings: tuple[Finding, ...]

    @property
    def failures(self) -> dict[str, Finding]:
        return {found.check: found for found in self.findings if found.status == "failed"}

    @property
    def verdict(self) -> str:
        tried = f"{self.specs} formulas" + (f", {self.declined} declined" if self.declined else "")
        if self.failures:
            return f"{self.module} breaks the contract: {', '.join(self.failures)} ({tried})"
        return f"{self.module} keeps the contract ({tried})"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), "", self.verdict])


class ContractError(AssertionError):
    """A module failed a check. The message holds an example of each failure."""

    def __init__(self, report: Report) -> None:
        super().__init__("\n".join([report.verdict, *map(str, report.failures.values())]))
        self.report = report
