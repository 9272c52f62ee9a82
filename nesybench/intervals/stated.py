"""The fuzzy truth of relations that a spec states as text."""

import torch
from torch import Tensor

from nesybench.intervals.allen import relation_truth
from nesybench.intervals.connectives import conjoin, disjoin, imply, negate
from nesybench.intervals.trapezoid import Beta, Trapezoid
from nesybench.logic import And, Atom, Formula, Implies, Not, Or
from nesybench.logic.relations import Condition, Duration, Relations


def truth_of(relations: Relations, corners: Tensor, beta: Beta = None) -> Tensor:
    """(..., events, 4) -> (...), with the events in the order of `relations.events`.

    `beta` may hold one value per trace. The corners' order is not checked, so that nothing waits
    for the device and a training step can be captured as a CUDA graph.
    """
    events = dict(zip(relations.events, map(Trapezoid.of, corners.unbind(-2)), strict=True))
    truths = {key: _truth(value, events, beta) for key, value in relations.conditions.items()}
    smooth = beta is not None

    def combine(node: Formula) -> Tensor:
        operands = [combine(child) for child in node.children]
        match node:
            case Atom(key):
                return truths[key]
            case Not():
                return negate(*operands)
            case And():
                return conjoin(*operands, smooth=smooth)
            case Or():
                return disjoin(*operands, smooth=smooth)
            case Implies():
                return imply(*operands, smooth=smooth)
        raise AssertionError(node)

    return combine(relations.skeleton)


def _truth(condition: Condition, events: dict[str, Trapezoid], beta: Beta) -> Tensor:
    if isinstance(condition, Duration):
        # The smooth equality of the duration and the nearest one allowed.
        duration = events[condition.event].area()
        excess = torch.maximum(condition.shortest - duration, duration - condition.longest)
        return torch.exp(-excess.relu())
    return relation_truth(condition.name, events[condition.first], events[condition.second], beta)
