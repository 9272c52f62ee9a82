"""Tests of the module contract, for `nesybench check` and for a plugin's own test suite."""

from nesybench.checks.contract import CHECKS
from nesybench.checks.report import ContractError, Finding, Report
from nesybench.checks.runner import check_module, run_checks

__all__ = ["CHECKS", "ContractError", "Finding", "Report", "check_module", "run_checks"]
