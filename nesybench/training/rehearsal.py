"""A dry run of a module, which compiles its kernels and shows whether a graph can stand for it."""

import copy
import pickle
import random

import numpy as np
import torch
from torch import Tensor, nn

from nesybench.training.objectives import Objective


def rehearse(objective: Objective, logits: Tensor, lengths: Tensor, targets: Tensor) -> bool:
    """Run the loss and its gradient, and leave the weights and buffers as they were.

    Returns whether the module is free of Python state that changes from step to step, such as a
    step counter. A CUDA graph would freeze that state, and so train a different method.
    """
    stored = copy.deepcopy(objective.state_dict())
    states = []
    for _ in range(2 if logits.is_cuda else 1):
        given = objective.activate(logits).detach().requires_grad_()
        objective.loss(given, lengths, targets).backward()
        states.append(_python_state(objective) if logits.is_cuda else None)
    objective.zero_grad()
    objective.load_state_dict(stored)
    if logits.is_cuda:
        torch.cuda.current_stream().synchronize()
    return states[0] == states[-1]


def _python_state(root: nn.Module) -> list[object]:
    state: list[object] = [random.getstate(), pickle.dumps(np.random.get_state())]
    for module in root.modules():
        for value in (*vars(module).values(), *module._buffers.values()):
            state.append(_fingerprint(value))
    return state


def _fingerprint(value: object) -> object:
    match value:
        case bool() | int() | float() | str():
            return repr(value)
        case Tensor():
            # A graph replays changes made in place on the device, and no others.
            return value.data_ptr(), None if value.is_cuda else value._version
        case list():
            return [_fingerprint(item) for item in value]
        case dict():
            return [_fingerprint(item) for item in value.values()]
        case np.ndarray() | np.random.Generator() | np.random.RandomState() | random.Random():
            return pickle.dumps(value)
    return None
