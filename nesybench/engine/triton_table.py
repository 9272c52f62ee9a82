"""A circuit as the table that the `tabled` Triton kernels read."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nesybench.engine.circuit import Circuit, Gate
from nesybench.engine.triton_source import COPY, TABLE_WIDTH


class Table(NamedTuple):
    initial: Tensor
    table: Tensor
    results: Tensor
    rounds: int
    slots: int


def tabulate(circuit: Circuit, arguments: Sequence[float], like: Tensor) -> Table:
    """The table on `like`'s device. The first argument slots start at `arguments`."""
    gates, results = list(circuit.gates), []
    for slot in circuit.results:
        # Results overwrite the arguments, so none may be read from an argument's slot.
        if slot < circuit.arguments:
            gates.append(Gate(COPY, (slot,)))
        results.append(circuit.first_gate + len(gates) - 1 if slot < circuit.arguments else slot)

    depths = [0] * circuit.first_gate
    levels: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for slot, (op, operands) in enumerate(gates, circuit.first_gate):
        depths.append(1 + max(depths[operand] for operand in operands))
        levels[depths[slot]].append((op, slot, *operands, 0, 0, 0)[:6])
    rounds = [row for _, level in sorted(levels.items()) for row in batched(level, TABLE_WIDTH)]  # noqa: B911
    table = np.zeros((max(len(rounds), 1), 6, TABLE_WIDTH), np.int32)
    table[:, 1] = -1
    for index, row in enumerate(rounds):
        table[index, :, : len(row)] = np.transpose(row)

    initial = np.zeros(len(depths))
    initial[: len(arguments)] = arguments
    initial[circuit.arguments : circuit.first_gate] = circuit.constants
    return Table(
        torch.from_numpy(initial).to(like),
        torch.from_numpy(table).to(like.device),
        torch.tensor(results, dtype=torch.int32, device=like.device),
        len(rounds),
        len(depths),
    )
