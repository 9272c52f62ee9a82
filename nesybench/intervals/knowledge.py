"""Knowledge bases: named constraints, and the search for parameters that satisfy them."""

import math
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from nesybench.adam import Adam
from nesybench.errors import InputError
from nesybench.intervals.connectives import FLOOR

# Evaluates every constraint on the parameters as they are now.
type KnowledgeBase = Callable[[], Mapping[str, Tensor]]


def dissatisfaction(truths: Iterable[Tensor]) -> Tensor:
    """The loss of the ILTN paper: -sum(log(0.9999 * truth + 0.0001))."""
    every = torch.cat([truth.reshape(-1) for truth in truths])
    return -torch.log((1 - FLOOR) * every + FLOOR).sum()


def maximise(
    knowledge: KnowledgeBase,
    learn: Iterable[nn.Module | Tensor],
    *,
    steps: int = 500,
    learning_rate: float = 0.1,
    keep_best: bool = True,
) -> dict[str, Tensor]:
    """Train the events, networks and tensors in `learn` with Adam, and return each truth.

    The optimum is often a kink, round which Adam circles for ever. So the parameters are left at
    the best step, or at the mean of the last tenth of the steps if that is better still. Turn
    `keep_best` off to be left at the last step.
    """
    if steps < 0 or not 0 < learning_rate < math.inf:
        raise InputError(
            f"steps can't be negative and the learning rate must be positive, "
            f"but got {steps} and {learning_rate}"
        )
    parameters = _parameters(learn)
    optimizer = Adam(parameters, learning_rate)
    lowest, best = math.inf, parameters
    tail = math.ceil(steps / 10)
    mean = [torch.zeros_like(parameter) for parameter in parameters]
    for step in range(steps + 1):
        loss = _loss(knowledge())
        if keep_best and loss.item() <= lowest:
            lowest, best = loss.item(), [parameter.detach().clone() for parameter in parameters]
        if step > steps - tail:
            for total, parameter in zip(mean, parameters, strict=True):
                total.add_(parameter.detach(), alpha=1 / tail)
        if step < steps:
            found = torch.autograd.grad(loss, parameters, materialize_grads=True)
            pairs = zip(parameters, found, strict=True)
            optimizer.step(torch.empty_like(each).copy_(gradient) for each, gradient in pairs)

    @torch.no_grad()
    def truths_at(values: list[Tensor]) -> dict[str, Tensor]:
        for parameter, value in zip(parameters, values, strict=True):
            parameter.copy_(value)
        return dict(knowledge())

    if keep_best and steps and dissatisfaction(truths_at(mean).values()) < lowest:
        best = mean
    return truths_at(best)


def _parameters(learn: Iterable[nn.Module | Tensor]) -> list[Tensor]:
    items = [learn] if isinstance(learn, nn.Module | Tensor) else learn
    found = [
        tensor
        for item in items
        for tensor in (item.parameters() if isinstance(item, nn.Module) else [item])
        if tensor.requires_grad
    ]
    if not found:
        raise InputError("nothing to learn: give an Event, a module or a tensor that requires grad")
    return list(dict.fromkeys(found))


def _loss(truths: Mapping[str, Tensor]) -> Tensor:
    if not truths:
        raise InputError("the knowledge base has no constraints")
    for name, truth in truths.items():
        # A little past 1 is rounding.
        if not truth.detach().clamp(0, 1 + FLOOR).eq(truth).all():
            raise InputError(f"constraint {name!r} must give truths in [0, 1], but gave {truth}")
    loss = dissatisfaction(truths.values())
    if not loss.requires_grad:
        raise InputError("no constraint depends on anything that is learned")
    return loss
