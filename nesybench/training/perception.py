"""From sequences of image indices to traces of logits and probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from nesybench.tasks import Sequences, Task, TaskData
from nesybench.training.networks import find_perception
from nesybench.training.reader import ImageReader
from nesybench.training.setup import Setup

# Far below Adam's epsilon, so it moves no weight; smaller values slow a CPU a hundredfold.
_NEGLIGIBLE_GRADIENT = 1e-20
_uploaded: WeakIdKeyDictionary = WeakIdKeyDictionary()


@dataclass(frozen=True)
class Split:
    """Training or test sequences on the device. `host` is the same data in NumPy."""

    host: Sequences
    images: Tensor
    lengths: Tensor
    labels: Tensor

    @classmethod
    def on(cls, device: torch.device, host: Sequences) -> Split:
        images, lengths, labels = (
            torch.tensor(array, device=device) for array in (host.images, host.lengths, host.labels)
        )
        return cls(host, images, lengths, labels.float())


class Sizes(NamedTuple):
    """A batch's tensor sizes, which the host works out so that it need not ask the device.

    `distinct` holds each pool's number of different images, or None where few of them repeat.
    """

    rows: int
    instants: int
    distinct: tuple[int | None, ...]


class Perception(nn.Module):
    """A task's networks, one for each image set."""

    def __init__(self, task: Task, data: TaskData, setup: Setup) -> None:
        super().__init__()
        self.streams = task.streams
        self.device = setup.torch_device()
        self._bfloat16 = setup.precision == "bfloat16"
        self.columns = [
            [index for index, stream in enumerate(task.streams) if stream.images == name]
            for name in data.pools
        ]
        outputs = [task.outputs(name) for name in data.pools]
        pools = [_upload(pool.images, self.device) for pool in data.pools.values()]
        # All are built on the CPU before any is probed, so the weights are the same on any device.
        build = find_perception(task.perception)
        networks = [
            build((images.shape[1], images.shape[2], images.shape[3]), count)
            for images, count in zip(pools, outputs, strict=True)
        ]
        budget = setup.memory_budget // len(pools)
        self.readers = [
            ImageReader(network.to(self.device).train(), images, count, budget)
            for network, images, count in zip(networks, pools, outputs, strict=True)
        ]
        self._registered = nn.ModuleList(self.readers)
        self._alike = len({(s.images, s.classes, s.output) for s in task.streams}) == 1
        self._pick = [torch.tensor(used, device=self.device) for used in self.columns]
        self.static = self.device.type == "cuda" and not any(r.couples for r in self.readers)
        # Finding the distinct images pays once about one in ten is a repeat.
        instants = task.batch_size * data.train.lengths.mean()
        shown = data.train.images[data.train.real]
        self._repeats = [
            instants * len(used) > 0.2 * np.count_nonzero(np.bincount(shown[:, used].ravel()))
            for used in self.columns
        ]

    def sizes(self, split: Split, rows: NDArray[np.int64]) -> Sizes:
        """In training on a GPU, sizes are rounded up so that a few captured graphs serve all."""
        rounded = _bucket if self.static and self.training else int
        lengths, time = split.host.lengths[rows], split.images.shape[1]
        instants = min(rounded(lengths.sum()), len(rows) * time)
        distinct: list[int | None] = [None] * len(self.readers)
        for pool, reader in enumerate(self.readers):
            if self._repeats[pool] or not self.training:
                seen = np.zeros(len(reader.images), dtype=bool)
                images = split.host.images[rows][np.arange(time) < lengths[:, None]]
                seen[images[:, self.columns[pool]]] = True
                distinct[pool] = rounded(np.count_nonzero(seen))
        return Sizes(len(rows), instants, tuple(distinct))

    def forward(self, split: Split, rows: Tensor, sizes: Sizes) -> Tensor:
        """(B, T, class atoms): logits. The networks never see an instant past a trace's length."""
        time = split.images.shape[1]
        images = split.images.index_select(0, rows).flatten(0, 1)
        real = (torch.arange(time, device=self.device) < split.lengths[rows, None]).flatten()
        # Where sizes are rounded up, the first instant is read again and its logits are dropped.
        places = torch.nonzero_static(real, size=sizes.instants, fill_value=len(real))[:, 0]
        images = images.index_select(0, places % len(real)).long()
        by_stream: dict[int, Tensor] = {}
        for pool, used in enumerate(self.columns):
            indices = images.index_select(1, self._pick[pool]).flatten()
            logits = self.read(pool, indices, sizes.distinct[pool])
            if not self._alike:
                by_stream |= zip(used, logits.unflatten(0, (-1, len(used))).unbind(1), strict=True)
        if not self._alike:
            logits = torch.cat(
                [by_stream[i][:, : s.classes] for i, s in enumerate(self.streams)], 1
            )
        logits = logits.reshape(sizes.instants, -1)
        if logits.requires_grad:
            logits.register_hook(lambda g: nn.functional.hardshrink(g, _NEGLIGIBLE_GRADIENT))
        traces = logits.new_zeros(len(real) + 1, logits.shape[1]).index_copy(0, places, logits)
        return traces[:-1].view(sizes.rows, time, -1)

    def read(self, pool: int, indices: Tensor, distinct: int | None = None) -> Tensor:
        """The float32 logits of a pool's images, of which at most `distinct` are different."""
        reader, repeats = self.readers[pool], None
        if distinct is not None:
            seen = torch.zeros(len(reader.images), dtype=torch.bool, device=self.device)
            seen.index_fill_(0, indices, True)
            repeats = (seen.cumsum(0) - 1).index_select(0, indices)
            indices = torch.nonzero_static(seen, size=distinct, fill_value=0)[:, 0]
        with torch.autocast(self.device.type, torch.bfloat16, self._bfloat16, cache_enabled=False):
            logits: Tensor = reader(indices, repeats)
        return logits.float()

    def by_stream(self, traces: Tensor) -> tuple[Tensor, ...]:
        return traces.split_with_sizes([stream.classes for stream in self.streams], dim=-1)

    def probabilities(self, logits: Tensor) -> Tensor:
        if self._alike:
            grouped = logits.unflatten(-1, (len(self.streams), -1))
            return activate(grouped, self.streams[0].output).flatten(-2)
        pairs = zip(self.by_stream(logits), self.streams, strict=True)
        return torch.cat([activate(part, stream.output) for part, stream in pairs], dim=-1)


def activate(logits: Tensor, output: str) -> Tensor:
    if output == "sigmoid":
        return logits.sigmoid()
    if logits.is_cuda:
        return logits.softmax(-1)
    # A CPU vectorises across images, and not along a short row of classes.
    return logits.movedim(-1, 0).softmax(0).movedim(0, -1)


def _bucket(count: int | np.integer) -> int:
    """`count` rounded up to one of eight sizes in each octave."""
    step = 1 << max(int(count).bit_length() - 4, 0)
    return -(-int(count) // step) * step


def _upload(images: Tensor, device: torch.device) -> Tensor:
    """A pool's images on the device, copied there once for all the runs of a process."""
    if device.type == "cpu":
        return images
    copies: dict[torch.device, Tensor] = _uploaded.setdefault(images, {})
    if device not in copies:
        copies[device] = images.to(device)
    return copies[device]
