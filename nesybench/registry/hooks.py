"""The hooks that a plugin may implement."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from torch import nn

    from nesybench.modules import LogicModule

PROJECT = "nesybench"
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)

type ImageLoader = Callable[[Path | None], Any]
type Perception = Callable[[tuple[int, int, int], int], nn.Module]


@_hookspec
def nesybench_modules() -> Iterable[type[LogicModule]]:
    """Logic module classes."""
    return ()


@_hookspec
def nesybench_suites() -> Iterable[Path]:
    """Suite files. Each is known by its file name, without `.toml`."""
    return ()


@_hookspec
def nesybench_image_sets() -> Mapping[str, ImageLoader]:
    """By name, functions from `--data-dir` (or None) to a `nesybench.tasks.ImageSet`."""
    return {}


@_hookspec
def nesybench_perceptions() -> Mapping[str, Perception]:
    """By name, functions from ((channels, height, width), outputs) to a network of logits."""
    return {}
