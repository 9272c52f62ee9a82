"""Runs each check over the generated cases, and shrinks the first case that fails."""

import traceback
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from nesybench.checks.cases import Case, generate_cases, generate_specs
from nesybench.checks.contract import CHECKS, Broken, Check
from nesybench.checks.report import ContractError, Finding, Report
from nesybench.checks.subject import Subject
from nesybench.errors import InputError, Unsupported, unknown
from nesybench.logic import Spec
from nesybench.modules import LogicModule
from nesybench.registry import ModuleChoice, create_module, module_class

MAX_FORMULAS = 10_000
_LIBRARIES = tuple(str(Path(file).parent) for file in (torch.__file__, Path(__file__).parent))


def check_module(module: str | type[LogicModule], **settings: Any) -> Report:
    """Raise `ContractError` unless the module keeps the contract. Takes `run_checks`' settings."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    report = run_checks(module, **settings)
    if report.failures:
        raise ContractError(report)
    return report


def run_checks(
    module: str | type[LogicModule],
    *,
    options: Mapping[str, Any] | None = None,
    formulas: int = 24,
    seed: int = 0,
    specs: Sequence[Spec] | None = None,
    skip: Collection[str] = (),
) -> Report:
    """Check a class, or a registered module such as `"yager(p=2)"`, built with `options`.

    It is tried on a few fixed formulas and on `formulas` random ones, or else on `specs`.
    """
    names = [check.name for check in CHECKS]
    for name in skip:
        if name not in names:
            raise unknown("check", name, names)
    if not 0 <= formulas <= MAX_FORMULAS:
        raise InputError(f"the number of formulas must be 0 to {MAX_FORMULAS}, not {formulas}")
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be 0 to {2**32 - 1}, not {seed}")
    if isinstance(module, str):
        title, cls = module, module_class(ModuleChoice.parse(module).name)
        subject = Subject(partial(create_module, module, **options or {}), seed)
    else:
        title, cls = module.name, module
        subject = Subject(partial(module, **options or {}), seed)
    if specs is None:
        specs = generate_specs(formulas, seed, predicates=cls.reads_classes)
    skipped = dict.fromkeys(skip, "as asked")
    if not cls.crisp:
        skipped["boolean"] = "the module does not claim it (crisp = False)"

    findings: dict[str, Finding] = {}
    with torch.random.fork_rng(devices=[]):
        taken = [spec for spec in specs if cls.applies_to(spec) and _takes(subject, spec)]
        if not taken:
            raise InputError(
                f"{title} declined all {len(specs)} formulas, so nothing was checked; "
                "call check_module with specs=[...] that it takes"
            )
        cases = generate_cases(taken, seed, reads_classes=cls.reads_classes)
        for check in CHECKS:
            unmet = [name for name in check.needs if findings[name].status == "failed"]
            if reason := skipped.get(check.name, unmet and f"fix {unmet[0]} first"):
                findings[check.name] = Finding(check.name, "skipped", reason)
            else:
                findings[check.name] = _run(check, subject, cases)
    return Report(title, len(taken), len(specs) - len(taken), tuple(findings.values()))


def _takes(subject: Subject, spec: Spec) -> bool:
    try:
        subject.module(spec)
    except Unsupported:
        return False
    except InputError:  # a bad option is the caller's mistake
        raise
    except Exception:  # the first check meets it again, and reports it with an example
        return True
    return True


def _run(check: Check, subject: Subject, cases: Sequence[Case]) -> Finding:
    passed = Finding(check.name, "passed", check.test.__doc__ or "")
    if check.somewhere:
        if any(_try(check, subject, case) is None for case in cases):
            return passed
        cases = [cases[0].members([int(cases[0].lengths.argmax())])]
    for case in cases:
        if broken := _try(check, subject, case):
            if not check.somewhere:
                case, broken = _shrink(check, subject, case, broken)
            return Finding(check.name, "failed", str(broken), broken.case or case)
    return passed


def _shrink(check: Check, subject: Subject, case: Case, broken: Broken) -> tuple[Case, Broken]:
    while True:
        for smaller in case.smaller():
            still = _try(check, subject, smaller)
            # A wrong number must not shrink into a crash, which is another fault.
            if still and type(still.__cause__) is type(broken.__cause__):
                case, broken = smaller, still
                break
        else:
            return case, broken


def _try(check: Check, subject: Subject, case: Case) -> Broken | None:
    try:
        check.test(subject, case)
    except Broken as broken:
        return broken
    except Unsupported:
        return None
    except Exception as error:  # a stranger's module can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((f for f in frames[::-1] if not f.filename.startswith(_LIBRARIES)), frames[-1])
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        crash = Broken(f"{type(error).__name__} ({place}): {error}")
        crash.__cause__ = error
        return crash
    return None
