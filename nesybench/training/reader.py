"""Runs one network on images of one pool, in as little time and memory as gives the same result."""

import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from nesybench.errors import InputError

# A chunk's activations: on a CPU about what the cache holds, on a GPU enough to fill it.
_CHUNK_BYTES = {"cpu": 32 << 20, "cuda": 512 << 20}
_PROBE_IMAGES = 4


class ImageReader(nn.Module):
    """A network as a `trunk` and a `head`.

    The trunk is the leading layers that draw no random numbers, so an image that occurs twice in a
    batch passes through it once. A network that `couples` a batch's images, as batch statistics do,
    is all head, and sees each batch whole.
    """

    def __init__(self, network: nn.Module, images: Tensor, outputs: int, budget: int) -> None:
        super().__init__()
        self.network, self.images = network, images
        layers = list(network) if type(network) is nn.Sequential else [network]
        # Probing a copy leaves the network's own statistics untouched.
        probe = copy.deepcopy(layers)
        sample = images[torch.arange(_PROBE_IMAGES, device=images.device) % len(images)]
        self.couples = _couples(nn.Sequential(*probe), sample, outputs)
        cut = 0 if self.couples else _first_random(probe, sample)
        self._trunk, self._head = layers[:cut], layers[cut:]
        trunk_bytes, features = _kept_bytes(probe[:cut], sample)
        head_bytes, _ = _kept_bytes(probe[cut:], features)
        self._bytes = (trunk_bytes, head_bytes)
        self._budget = budget
        if images.is_cuda:  # the first call imports the compiler, which would show in a GPU's times
            checkpoint(torch.neg, sample, use_reentrant=False)

    def forward(self, distinct: Tensor, repeats: Tensor | None = None) -> Tensor:
        """The logits of the images `distinct[repeats]`, or of `distinct`."""
        if self.couples and self.training:
            indices = distinct if repeats is None else distinct[repeats]
            return _apply(self._head, self.images.index_select(0, indices))
        if not self.training:
            layers, cost = self._trunk + self._head, sum(self._bytes)
            return _repeat(self._chunked(partial(self._read, layers), distinct, cost), repeats)
        count = len(distinct if repeats is None else repeats)
        costs = (self._bytes[0] * len(distinct), self._bytes[1] * count)
        # Each part may keep half of the budget, and whatever the other leaves.
        spare = [max(self._budget - other, self._budget // 2) for other in reversed(costs)]
        trunk = partial(self._read, self._trunk)
        features = _repeat(self._chunked(trunk, distinct, self._bytes[0], spare[0]), repeats)
        return self._chunked(partial(_apply, self._head), features, self._bytes[1], spare[1])

    def _read(self, layers: list[nn.Module], indices: Tensor) -> Tensor:
        return _apply(layers, self.images.index_select(0, indices))

    def _chunked(
        self, run: Callable[[Tensor], Tensor], rows: Tensor, cost: int, budget: int | None = None
    ) -> Tensor:
        """`run` on each chunk of rows. Those past the budget are recomputed on the way back."""
        size = max(1, _CHUNK_BYTES[rows.device.type] // max(cost, 1))
        chunks = rows.tensor_split(-(-len(rows) // size)) if len(rows) > size else (rows,)
        results, kept = [], 0
        for chunk in chunks:
            kept += cost * len(chunk)
            if budget is None or kept <= budget:
                results.append(run(chunk))
            else:
                # Only the head draws dropout masks, which must come out the same again.
                random = chunk.is_floating_point()
                results.append(
                    checkpoint(run, chunk, use_reentrant=False, preserve_rng_state=random)
                )
        return torch.cat(results) if len(results) > 1 else results[0]


def _apply(layers: list[nn.Module], values: Tensor) -> Tensor:
    for layer in layers:
        values = layer(values)
    return values


def _repeat(rows: Tensor, repeats: Tensor | None) -> Tensor:
    if repeats is None:
        return rows
    if rows.is_cuda:
        # Unlike index_select, this adds its gradients in a fixed order on a GPU.
        return nn.functional.embedding(repeats, rows.flatten(1)).view(-1, *rows.shape[1:])
    return rows.index_select(0, repeats)


def _couples(network: nn.Module, sample: Tensor, outputs: int) -> bool:
    """Whether one image's logits depend on the other images of its batch."""
    sample = sample.clone().requires_grad_()
    logits = network(sample.clone())
    if logits.shape != (len(sample), outputs):
        raise InputError(
            f"the perception network maps images of shape {tuple(sample.shape)} to "
            f"{tuple(logits.shape)}; it must give ({len(sample)}, {outputs}) logits"
        )
    if any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in network.modules()):
        return True
    (gradient,) = torch.autograd.grad(logits[0, 0], sample, materialize_grads=True)
    return bool(gradient[1:].any())


def _first_random(layers: list[nn.Module], values: Tensor) -> int:
    """The position of the first layer that draws random numbers, or the number of layers."""
    generators = [torch.default_generator]
    if values.is_cuda:
        generators.append(torch.cuda.default_generators[values.device.index])
    before = {generator: generator.get_state() for generator in generators}
    for position, layer in enumerate(layers):
        values = layer(values)
        if any(not g.get_state().equal(state) for g, state in before.items()):
            return position
    return len(layers)


def _kept_bytes(layers: list[nn.Module], sample: Tensor) -> tuple[int, Tensor]:
    """The bytes that one more image adds to what the layers keep for the backward pass."""
    totals = []
    for values in (torch.cat([sample, sample]), sample.clone()):
        kept: dict[int, Tensor] = {}

        def keep(tensor: Tensor, kept: dict[int, Tensor] = kept) -> Tensor:
            kept[tensor.untyped_storage().data_ptr()] = detached = tensor.detach()
            return detached

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            values = _apply(layers, values)
        totals.append(sum(tensor.untyped_storage().nbytes() for tensor in kept.values()))
    if values.requires_grad and layers:
        # This also compiles the backward kernels, which would otherwise count as training time.
        values.sum().backward()
    return (totals[0] - totals[1]) // len(sample), values.detach().requires_grad_(
        values.requires_grad
    )
