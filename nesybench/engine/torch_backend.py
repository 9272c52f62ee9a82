"""The reference back end: any device, any dtype, derivatives of any order."""

from typing import Any

import torch
from torch import Tensor

from nesybench.engine.checks import clean, real_instants
from nesybench.engine.circuit import Circuit, Program
from nesybench.engine.gates import MEANING
from nesybench.engine.loss import cross_entropy


class Runner:
    """A program, for tensors of `like`'s device and dtype. Every back end has such a class.

    One that can't take these tensors raises NotImplementedError with the reason.
    """

    def __init__(self, program: Program, like: Tensor) -> None:
        self.program = program

    def outputs(self, traces: Tensor, lengths: Tensor) -> Tensor:
        """(B, T, inputs), (B,) -> (B, outputs)."""
        program = self.program
        instants = clean(traces, lengths).unbind(1)
        real = real_instants(traces, lengths)[..., None].unbind(1)
        carries = torch.stack(_filled(program.initial, traces), dim=1)
        order = range(len(instants))
        for instant in reversed(order) if program.reverse else order:
            arguments = torch.cat([instants[instant], carries], dim=1)
            carries = torch.where(real[instant], _Apply.apply(program.step, arguments), carries)
        return torch.stack([carries[:, output] for output in program.outputs], dim=1)

    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy of the first output."""
        return cross_entropy(self.outputs(traces, lengths)[:, 0], labels)


def _filled(values: tuple[float, ...], like: Tensor) -> list[Tensor]:
    # Going through float64 rounds a constant that is too large for the dtype to infinity.
    return [
        like.new_full(like.shape[:1], value, dtype=torch.float64).to(like.dtype) for value in values
    ]


class _Apply(torch.autograd.Function):
    """A circuit on a (B, arguments) tensor. Its backward pass is the circuit's derivative."""

    @staticmethod
    def forward(ctx: Any, circuit: Circuit, arguments: Tensor) -> Tensor:
        ctx.circuit = circuit
        ctx.save_for_backward(arguments)
        slots = [*arguments.t().contiguous(), *_filled(circuit.constants, arguments)]
        for op, operands in circuit.gates:
            slots.append(MEANING[op](*[slots[slot] for slot in operands]))
        return torch.stack([slots[slot] for slot in circuit.results], dim=1)

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[None, Tensor]:
        (arguments,) = ctx.saved_tensors
        return None, _Apply.apply(ctx.circuit.derivative, torch.cat([arguments, gradients], dim=1))
