"""One run: train a task's networks through one module, and score them."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nesybench.adam import Adam
from nesybench.engine.checks import deferred_checks, report
from nesybench.registry import SUPERVISED, create_module
from nesybench.tasks import Task, TaskData
from nesybench.training.evaluation import Evaluator
from nesybench.training.networks import learning_rate
from nesybench.training.objectives import Objective, Supervised, Weak
from nesybench.training.perception import Perception, Sizes, Split
from nesybench.training.rehearsal import rehearse
from nesybench.training.setup import Setup
from nesybench.training.stepping import CudaStepper, Stepper, working_on

_ADVICE = "; `nesybench check` looks for a small example"


@dataclass(frozen=True)
class Outcome:
    """`metrics` holds the measured columns of a results row, and `curves` one value an epoch."""

    metrics: dict[str, Any]
    curves: dict[str, list[float | None]]
    confusion: dict[str, list[list[int]]]
    weights: dict[str, Tensor] | None


def train(
    task: Task,
    data: TaskData,
    module: str,
    seed: int,
    setup: Setup | None = None,
    on_epoch: Callable[[int], None] | None = None,
) -> Outcome:
    """Train with `module`, a registered name or `supervised`. `on_epoch` gets the epochs done."""
    setup = setup or Setup()
    with working_on(setup.torch_device()):
        return _train(task, data, module, seed, setup, on_epoch)


def _train(
    task: Task,
    data: TaskData,
    name: str,
    seed: int,
    setup: Setup,
    on_epoch: Callable[[int], None] | None,
) -> Outcome:
    device = setup.torch_device()
    on_gpu = device.type == "cuda"
    # Separate streams, so that every module meets the same weights, batches and dropout.
    network_rng, module_rng, order_rng, dropout_rng = np.random.default_rng(seed).spawn(4)
    sequences = Split.on(device, data.train)

    _reseed(network_rng, device, everything=True)
    perception = Perception(task, data, setup)

    _reseed(module_rng, device, everything=True)
    started = time.perf_counter()
    objective: Objective
    if name == SUPERVISED:
        objective = Supervised(task.spec, perception, sequences)
    else:
        module = create_module(name, task.spec, setup.backend)
        objective = Weak(module, perception, sequences.labels, setup.backend).to(device)
    lengths, targets = sequences.lengths[: task.batch_size], objective.targets[: task.batch_size]
    shape = (len(lengths), sequences.images.shape[1], len(task.spec.class_atoms))
    stateless = rehearse(objective, torch.randn(shape, device=device), lengths, targets)
    compile_seconds = time.perf_counter() - started

    parameters = [*perception.parameters(), *objective.parameters()]
    optimizer = Adam(parameters, learning_rate(task, data))
    loss_sum = torch.zeros((), dtype=torch.float64, device=device)

    def step(rows: Tensor, sizes: Sizes) -> Iterator[None]:
        for parameter in parameters:
            parameter.grad = None
        traces = objective.activate(perception(sequences, rows, sizes))
        given = traces.detach().requires_grad_()
        lengths, targets = sequences.lengths[rows], objective.targets[rows]
        yield  # logic time starts
        loss = objective.loss(given, lengths, targets)
        loss.backward()
        yield  # logic time ends
        gradient = torch.zeros_like(given) if given.grad is None else given.grad
        if report(~(loss.detach() + gradient.sum()).isfinite()):
            raise FloatingPointError(f"the module's loss or gradient is NaN or infinite{_ADVICE}")
        # The same as `traces.backward(gradient)`, whose first call takes 0.5 s to import SymPy.
        (traces * gradient).sum().backward()
        optimizer.step(parameter.grad for parameter in parameters)
        loss_sum.add_(loss.detach().sum(), alpha=sizes.rows)

    capture = setup.capture and perception.static and stateless
    capture = capture and getattr(objective.module, "capturable", True)
    stepper = CudaStepper(step, capture) if on_gpu else Stepper(step)
    evaluate = Evaluator(data, perception, objective)
    fault = torch.zeros(1, dtype=torch.int32, device=device) if on_gpu else None
    curves: dict[str, list[float | None]] = {
        "loss": [],
        "image_accuracy": [],
        "sequence_accuracy": [],
    }
    train_seconds = 0.0

    for epoch in range(1, task.epochs + 1):
        perception.train()
        objective.train()
        loss_sum.zero_()
        started = time.perf_counter()
        order = order_rng.permutation(len(data.train))
        batches = torch.from_numpy(order).to(device).split(task.batch_size)
        with deferred_checks(fault):
            for first, rows in zip(range(0, len(order), task.batch_size), batches, strict=True):
                # The networks draw first, so a module's own draws can't shift their dropout.
                _reseed(dropout_rng, device)
                stepper(rows, perception.sizes(sequences, order[first : first + task.batch_size]))
        logic_seconds = stepper.logic_seconds()
        train_seconds += time.perf_counter() - started
        if fault is not None and fault.item():
            raise FloatingPointError(
                f"a probability, loss or gradient was NaN in epoch {epoch}{_ADVICE}"
            )

        scores = evaluate()
        curves["loss"].append(loss_sum.item() / len(order))
        curves["image_accuracy"].append(scores.image_accuracy)
        curves["sequence_accuracy"].append(scores.sequence_accuracy)
        if on_epoch:
            on_epoch(epoch)

    logic = objective.module
    metrics = {
        "image_accuracy": scores.image_accuracy,
        "unseen_image_accuracy": evaluate.unseen_accuracy(),
        "sequence_accuracy": scores.sequence_accuracy,
        "balanced_accuracy": scores.balanced_accuracy,
        "majority_accuracy": scores.majority_accuracy,
        "logic_seconds_per_epoch": None if logic is None else logic_seconds / task.epochs,
        "compile_seconds": None if logic is None else compile_seconds,
        "train_seconds": train_seconds,
        "epochs": task.epochs,
        "gates_per_instant": None if logic is None else logic.gates_per_instant,
        "backend": "torch" if logic is None else logic.backend,
        "captured": stepper.captured,
    }
    weights = _weights(data, perception, objective) if setup.keep_weights else None
    return Outcome(metrics, curves, scores.confusion, weights)


def _reseed(rng: np.random.Generator, device: torch.device, everything: bool = False) -> None:
    """Seed torch from `rng`, and with `everything` the global generators of Python and NumPy."""
    seed = int(rng.integers(1 << 32))
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    if everything:
        random.seed(seed)
        np.random.seed(seed)


def _weights(data: TaskData, perception: Perception, objective: Objective) -> dict[str, Tensor]:
    """Each network's weights under its image set's name, and the module's under `module`."""
    weights: dict[str, Tensor] = {}
    for name, reader in zip(data.pools, perception.readers, strict=True):
        weights |= reader.network.state_dict(prefix=f"{name}.")
    if objective.module is not None:
        weights |= objective.module.state_dict(prefix="module.")
    return {key: tensor.cpu() for key, tensor in weights.items()}
