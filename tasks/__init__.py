"""The standard suites: the TOML files beside this one."""

from pathlib import Path

from nesybench import hookimpl


@hookimpl
def nesybench_suites() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
