"""The module under test, built once for each spec and precision."""

from collections.abc import Callable

import torch
from torch import Tensor

from nesybench.checks.cases import Case
from nesybench.logic import Spec
from nesybench.modules import LogicModule


class Subject:
    def __init__(self, create: Callable[[Spec], LogicModule], seed: int) -> None:
        self._create = create
        self._seed = seed
        self._built: dict[tuple[Spec, torch.dtype], LogicModule] = {}

    def build(self, spec: Spec) -> LogicModule:
        """A new module, with torch's generator in the same state every time."""
        torch.default_generator.manual_seed(self._seed)
        return self._create(spec)

    def module(self, spec: Spec, dtype: torch.dtype = torch.float64) -> LogicModule:
        if (spec, dtype) not in self._built:
            module = self.build(spec).eval()
            # For float32 it stays as built, which is how the trainer gets it.
            self._built[spec, dtype] = module.double() if dtype == torch.float64 else module
        return self._built[spec, dtype]

    def value(self, case: Case, dtype: torch.dtype = torch.float64) -> Tensor:
        with torch.no_grad():
            traces = case.traces.to(dtype, copy=True)
            value: Tensor = self.module(case.spec, dtype)(traces, case.lengths)
        return value

    def gradient(self, case: Case, dtype: torch.dtype = torch.float64) -> Tensor:
        """(B, T, atoms): the gradient of the values' sum, or zeros if there is none."""
        traces = case.traces.to(dtype, copy=True).requires_grad_()
        value = self.module(case.spec, dtype)(traces, case.lengths)
        if not value.requires_grad:
            return torch.zeros_like(traces)
        return torch.autograd.grad(value.sum(), traces, materialize_grads=True)[0]
