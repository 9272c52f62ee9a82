"""Each check must catch a module that is broken in just its way, and no other check may."""

import random

import pytest
import torch

from nesybench import InputError, LogicModule, Spec, Unsupported, check_module, create_module
from nesybench.checks import CHECKS, ContractError, run_checks
from nesybench.checks.cases import generate_cases, generate_specs
from nesybench.cli import main
from nesybench.logic import Next, WeakNext, subformulas
from nesybench.modules import checks_itself
from nesybench.registry import modules
from support.plugins import isolated_plugins  # noqa: F401

SPECS = [Spec("G(a -> F b)"), Spec("(a U b) | WX !c")]


class Sound(LogicModule):
    """The average of the first atom. It keeps the contract without reading the formula."""

    name = "under-test"

    def forward(self, traces, lengths):
        return traces[..., 0].sum(1) / lengths


def sound(traces, lengths):
    return traces[..., 0].sum(1) / lengths


class Column(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths)[:, None]


class Array(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths).detach().numpy()


class OwnRandomness(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths) * random.random()


class DropoutInEval(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths) * torch.rand(len(traces))


class AlwaysSingle(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths).float()


class PastOne(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths) * 1.00001


class CountsPadding(Sound):
    def forward(self, traces, lengths):
        return traces[..., 0].mean(1)


class MultipliesPaddingByZero(Sound):
    @checks_itself
    def forward(self, traces, lengths):
        return sound(
            traces * (torch.arange(traces.shape[1]) < lengths[:, None])[..., None], lengths
        )


class MixesBatch(Sound):
    def forward(self, traces, lengths):
        return (sound(traces, lengths) + sound(traces, lengths).mean()) / 2


class Detached(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths).detach()


class RootOfZero(Sound):
    def forward(self, traces, lengths):
        return sound(traces, lengths).sqrt()


class HalfGradient(Sound):
    def forward(self, traces, lengths):
        return (sound(traces, lengths) + sound(traces, lengths).detach()) / 2


class FalselyCrisp(Sound):
    crisp = True


class BaseTen(Sound):
    def log_value(self, traces, lengths):
        return self(traces, lengths).log10()


class LossPerTrace(Sound):
    def loss(self, traces, lengths, labels):
        return (self(traces, lengths) - labels) ** 2


class DetachedLoss(Sound):
    def loss(self, traces, lengths, labels):
        return (self(traces, lengths) - labels).square().mean().detach()


class InfiniteLoss(Sound):
    def loss(self, traces, lengths, labels):
        return -(self(traces, lengths) * labels).log().mean()


BROKEN = {
    Column: "shape",
    Array: "shape",
    OwnRandomness: "determinism",
    DropoutInEval: "determinism",
    AlwaysSingle: "dtype",
    PastOne: "range",
    CountsPadding: "padding",
    MultipliesPaddingByZero: "padding",
    MixesBatch: "independence",
    Detached: "gradient-present",
    RootOfZero: "gradient-finite",
    HalfGradient: "gradient-right",
    FalselyCrisp: "boolean",
    BaseTen: "log-value",
    LossPerTrace: "loss",
    DetachedLoss: "loss",
    InfiniteLoss: "loss",
}


@pytest.mark.parametrize("name", modules())
def test_every_shipped_module_keeps_the_contract(name):
    assert check_module(name, formulas=2).specs > 0


def test_every_check_has_a_broken_module():
    assert set(BROKEN.values()) == {check.name for check in CHECKS}


@pytest.mark.parametrize(("module", "check"), BROKEN.items())
def test_a_fault_fails_its_own_check_only_with_a_small_example(module, check):
    failures = run_checks(module, specs=SPECS).failures
    assert list(failures) == [check]
    batch, length, _ = failures[check].example.traces.shape
    assert batch <= 2
    assert length <= (6 if check == "gradient-present" else 2)


def test_dropout_parameters_and_batch_statistics_are_allowed():
    class Learned(Sound):
        def __init__(self, spec):
            super().__init__(spec)
            self.layers = torch.nn.Sequential(
                torch.nn.Linear(len(self.atoms), 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
            )

        def forward(self, traces, lengths):
            return self.layers(traces.sum(1)).mean(-1).sigmoid()

    assert not run_checks(Learned, specs=SPECS).failures


def test_generated_formulas_find_one_wrong_operator_and_shrink_to_it():
    class StrongForWeak(LogicModule):
        name = "strong-for-weak"
        crisp = True

        def __init__(self, spec):
            super().__init__(spec)
            wrong = Spec(str(spec.formula).replace("WX", "X"), spec.atoms)
            self.inner = create_module("diffltlf-product", wrong)

        def forward(self, traces, lengths):
            return self.inner(traces, lengths)

    others = [check.name for check in CHECKS if check.name != "boolean"]
    with pytest.raises(
        ContractError, match="the value is 0, and the formula's truth is 1"
    ) as error:
        check_module(StrongForWeak, formulas=2, skip=others)
    example = error.value.report.failures["boolean"].example
    assert isinstance(example.spec.formula, WeakNext)
    assert example.lengths.tolist() == [1]


def test_a_fault_on_long_traces_only_is_found():
    class Overflows(Sound):
        def forward(self, traces, lengths):
            weight = (2.0 * lengths.to(traces.dtype)).exp()
            return sound(traces, lengths) * weight / weight

    failures = run_checks(Overflows, specs=SPECS).failures
    assert failures["range"].example.lengths.item() == 45  # exp(90) is past float32


def test_a_crash_is_reported_with_its_place():
    class Crashes(Sound):
        def __init__(self, spec):
            super().__init__(spec)
            if any(isinstance(node, Next) for node in subformulas(spec.formula)):
                raise KeyError("no rule for X")

    report = run_checks(Crashes, formulas=0)
    assert "KeyError (test_checks.py, line" in report.failures["shape"].detail
    assert str(report.failures["shape"].example.spec.formula) == "X a"
    assert {found.status for found in report.findings[1:]} == {"skipped"}


def test_declining_some_formulas_is_allowed_but_not_all():
    class Picky(Sound):
        def __init__(self, spec):
            super().__init__(spec)
            if len(spec.atoms) > 2:
                raise Unsupported("too many atoms")

    report = check_module(Picky, specs=SPECS)
    assert (report.specs, report.declined) == (1, 1)
    with pytest.raises(InputError, match="nothing was checked"):
        check_module(Picky, specs=SPECS[1:])


def test_the_callers_random_numbers_are_left_alone():
    state = torch.get_rng_state()
    check_module(Sound, specs=SPECS)
    assert torch.equal(state, torch.get_rng_state())


def test_generated_traces_respect_groups():
    specs = generate_specs(8, 0, predicates=True)
    assert any(spec.predicates for spec in specs)
    for case in generate_cases(specs, 0, reads_classes=True):
        for traces in (case.traces, case.rounded().traces):
            for group in case.spec.groups:
                columns = [case.spec.class_atoms.index(atom) for atom in group]
                assert torch.allclose(traces[..., columns].sum(-1), torch.tensor(1.0).double())


def test_the_command_exits_with_the_verdict(tmp_path, capsys):
    plugin = tmp_path / "mean.py"
    plugin.write_text(
        "from nesybench import LogicModule, hookimpl\n"
        "class Mean(LogicModule):\n"
        "    name = '[red]mean'\n"
        "    def forward(self, traces, lengths): return traces.mean((1, 2))\n"
        "@hookimpl\n"
        "def nesybench_modules(): return [Mean]\n"
    )
    command = ["check", "[red]mean", "--plugin", str(plugin), "--formulas", "1"]
    assert main(command) == 1
    out = capsys.readouterr().out
    assert "[red]mean breaks the contract: padding" in out
    assert "trace 0 (length 1, padded to 2)" in out
    assert main([*command, "--skip", "padding"]) == 0
    assert main([*command, "--skip", "pading"]) == 2
    assert "did you mean 'padding'" in capsys.readouterr().err
    assert main(["check", "gru(hidden=0)"]) == 2
