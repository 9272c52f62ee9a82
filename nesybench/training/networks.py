"""The built-in perception networks. Each maps images to logits."""

import math

from torch import nn

from nesybench import registry
from nesybench.errors import InputError, unknown
from nesybench.registry.hooks import Perception
from nesybench.tasks import Task, TaskData
from nesybench.training.convolution import ConvBlock

_SMALLEST_CNN_IMAGE = 16
_LEARNING_RATE = 3e-3
_FULL_RATE_PIXELS = 384


def mlp(image_shape: tuple[int, int, int], outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(), nn.Linear(math.prod(image_shape), 128), nn.ReLU(), nn.Linear(128, outputs)
    )


def cnn(image_shape: tuple[int, int, int], outputs: int) -> nn.Module:
    """The network of the DiffLTLf paper."""
    channels, height, width = image_shape
    if min(height, width) < _SMALLEST_CNN_IMAGE:
        raise InputError(
            f"the cnn needs images of at least {_SMALLEST_CNN_IMAGE} pixels a side, and these are "
            f'{height}x{width}; set image_size = 32, or perception = "mlp"'
        )
    height, width = (((side - 4) // 2 - 4) // 2 for side in (height, width))
    return nn.Sequential(
        ConvBlock(channels, 32),
        ConvBlock(32, 64),
        nn.Flatten(),
        nn.Linear(64 * height * width, 1024),
        nn.ReLU(inplace=True),
        nn.Dropout(0.5),
        nn.Linear(1024, outputs),
    )


def learning_rate(task: Task, data: TaskData) -> float:
    """Adam moves every weight alike, so a step shifts the mlp's units in proportion to its inputs.

    At the rate that suits small images, it diverges on large ones.
    """
    if task.learning_rate is not None:
        return task.learning_rate
    pixels = max(pool.images[0].numel() for pool in data.pools.values())
    return _LEARNING_RATE * (min(1, _FULL_RATE_PIXELS / pixels) if task.perception == "mlp" else 1)


def find_perception(name: str) -> Perception:
    built_in: dict[str, Perception] = {"mlp": mlp, "cnn": cnn}
    offered = registry.perceptions()
    for clash in built_in.keys() & offered.keys():
        raise InputError(
            f"perception {clash!r} comes from both nesybench and {offered[clash].__module__}"
        )
    available = built_in | offered
    if name not in available:
        raise unknown("perception", name, available, ". A network of your own needs --plugin FILE")
    return available[name]
