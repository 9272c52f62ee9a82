"""A t-norm as its author first writes it."""

import math

import numpy as np
import pytest
import torch

from nesybench import FuzzyModule, InputError, Spec, check_module
from nesybench.engine import exp, log, minimum, select


def module(**methods):
    return type("Mine", (FuzzyModule,), {"name": "mine", **methods})


def dombi(self, a, b):
    return select(minimum(a, b), 0, 1 / (1 + (((1 - a) / a) ** 2 + ((1 - b) / b) ** 2) ** 0.5), 0)


def aczel_alsina(self, a, b):
    return select(minimum(a, b), 0, exp(-((log(a) ** 2 + log(b) ** 2) ** 0.5)), 0)


@pytest.mark.parametrize("conjoin", [dombi, aczel_alsina])
def test_a_guard_keeps_the_gradient_finite_at_zero(conjoin):
    assert not check_module(module(conjoin=conjoin), formulas=2).failures


@pytest.mark.parametrize("foreign", [torch.log, math.log, np.log1p, lambda a: a.clamp(min=0)])
def test_another_librarys_function_points_to_the_engines(foreign):
    with pytest.raises(TypeError, match=r"from nesybench\.engine"):
        module(conjoin=lambda self, a, b: foreign(a))(Spec("a & b"))


def test_an_option_set_too_late_is_explained():
    with pytest.raises(AttributeError, match=r"'p'; set options before super"):
        module(conjoin=lambda self, a, b: a**self.p)(Spec("a & b"))


def test_a_connective_under_another_name_is_refused_unless_it_is_used():
    methods = {"conjoin": lambda self, a, b: a * b, "implies": lambda self, a, b: b}
    with pytest.raises(InputError, match="implies has no effect; name it imply"):
        module(**methods)(Spec("a -> b"))
    used = module(**methods, imply=methods["implies"])(Spec("a -> b"))
    assert used(torch.tensor([[[0.5, 0.25]]])) == 0.25


def test_a_value_that_rounds_below_zero_has_the_logarithm_of_zero():
    rounding = module(conjoin=lambda self, a, b: a * b - 1e-17)(Spec("a & b"))
    assert rounding.log_value(torch.zeros(1, 1, 2)) == -math.inf
