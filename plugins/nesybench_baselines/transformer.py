"""A Transformer encoder (Vaswani et al. 2017) that learns the labels without the formula.

The atoms' probabilities are mapped to width 32 and given sinusoidal positions. Two pre-norm
layers follow, with 4 heads, a feed-forward width of 64 and no dropout. A linear map turns the
mean over the trace's real instants into a logit.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from nesybench import InputError, LogicModule, Spec, hookimpl
from nesybench_baselines.neural import NeuralModule


class Layer(nn.Module):
    """torch's own encoder layer stores a T by T matrix when evaluating. This one doesn't."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        """(B, T, width), and (B, T) that is false in the padding -> (B, T, width)."""
        projected = self.project(states).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        # A GPU's fused kernels add up their gradients in an order that changes from run to run.
        fused = states.is_cpu or not torch.is_grad_enabled()
        with nullcontext() if fused else sdpa_kernel(SDPBackend.MATH):
            attended = scaled_dot_product_attention(query, key, value, real[:, None, None])
        states = states + self.merge(attended.transpose(1, 2).flatten(2))
        output: Tensor = states + self.feed_forward(states)
        return output


class Network(nn.Module):
    def __init__(self, atoms: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.embed = nn.Linear(atoms, width)
        self.layers = nn.ModuleList(Layer(width, heads) for _ in range(layers))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))

    def forward(self, traces: Tensor, lengths: Tensor) -> Tensor:
        """(B, T, atoms), (B,) -> (B,)."""
        instants = torch.arange(traces.shape[1], device=traces.device)
        real = instants < lengths[:, None]
        states = self.embed(traces)
        pairs = states.shape[-1] // 2
        frequencies = torch.logspace(
            0, -4 + 4 / pairs, pairs, dtype=traces.dtype, device=traces.device
        )
        angles = instants[:, None] * frequencies
        states = states + torch.cat([angles.sin(), angles.cos()], -1)
        for layer in self.layers:
            states = layer(states, real)
        logits: Tensor = self.head((states * real[..., None]).sum(1) / lengths[:, None])
        return logits.squeeze(-1)


class Transformer(NeuralModule):
    name = "transformer"

    def __init__(self, spec: Spec, width: int = 32, heads: int = 4, layers: int = 2) -> None:
        super().__init__(spec, width=width, heads=heads, layers=layers)
        if width % 2 or width % heads:
            raise InputError(f"transformer: width {width} must be even, and divisible by heads")
        self.network = Network(len(self.atoms), width, heads, layers)


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [Transformer]
