"""Running suites on one machine or many, storing the runs, and replaying them."""

from nesybench.runs.notebook import run_suite

__all__ = ["run_suite"]
