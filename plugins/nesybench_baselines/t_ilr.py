"""T-ILR (Andreoni et al. 2025): iterative local refinement (Daniele et al. 2023) for LTLf.

The knowledge is `formula -> y` under Gödel semantics, with the residuum as implication. The
prediction y starts at 0, and the module's value is y after one refinement pass. `refine` is the
general step, which changes the trace itself.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nesybench import InputError, LogicModule, ScanModule, Spec, hookimpl
from nesybench.engine import Scan, Wire, maximum
from nesybench.logic import Recurrence
from nesybench_baselines.diffltlf import Godel

type Floats = NDArray[np.float64]
type Moves = NDArray[np.int8]


class TILR(ScanModule):
    name = "t-ilr"
    crisp = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        recurrence, godel = Recurrence(spec.formula), Godel(spec)

        def step(inputs: list[Wire], carries: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            atoms = dict(zip(spec.atoms, inputs, strict=True))
            premise, carried = recurrence.step(godel, atoms, carries)
            # The residuum is 1 once y reaches the premise, so the least refinement lifts y there.
            y = 0
            return carried, [maximum(premise, y)]

        self.scan = Scan(step, inputs=len(spec.atoms), initial=recurrence.ends, reverse=True)

    def refine(
        self,
        traces: Tensor,
        lengths: Tensor | None = None,
        target: Tensor | float = 1.0,
        max_passes: int = 1000,
    ) -> Tensor:
        """(B, T, atoms): the traces, changed locally so that the formula's value is `target`.

        Passes repeat until nothing moves, or the moves go round in a circle. A trace that can't
        be taken to its target comes back as close as it got. Gradients reach both the entries
        that stay and the target.
        """
        value = self(traces, lengths)
        batch, time, _ = traces.shape
        target = torch.as_tensor(target, dtype=traces.dtype, device=traces.device)
        if target.shape not in ((), (batch,)) or not ((target >= 0) & (target <= 1)).all():
            raise InputError(f"the target must be one number in [0, 1], or {batch} of them")
        ends = torch.full((batch,), time) if lengths is None else torch.as_tensor(lengths).long()
        ends, instants = ends.to(traces.device)[:, None], torch.arange(time, device=traces.device)
        flip = torch.where(instants < ends, ends - 1 - instants, instants)[..., None]

        # To lower a formula to t is to lift its negation to 1 - t.
        lowering = value > target
        unrolled = Unrolled(Recurrence(self.spec.formula), self.atoms, time)
        moves = unrolled.lift(
            roots=np.array(unrolled.roots)[ends[:, 0].cpu() - 1] ^ lowering.numpy(force=True),
            goal=_centred(target) * np.where(lowering.cpu(), -1, 1),
            start=_centred(traces.take_along_dim(flip, 1)).reshape(batch, -1).T,
            max_passes=max_passes,
        )
        moved = torch.tensor(moves.T, device=traces.device).reshape(traces.shape)
        moved = moved.take_along_dim(flip, 1) * torch.where(lowering, -1, 1)[:, None, None]
        level = target.reshape(-1, 1, 1)
        return torch.where(moved == 0, traces, torch.where(moved > 0, level, 1 - level))


def _centred(truth: Tensor) -> Floats:
    """Truth minus one half, so that negation is a change of sign, and exact."""
    return (truth.double() - 0.5).numpy(force=True)


class Unrolled:
    """A formula over all instants, last instant first, as a list of binary conjunctions.

    Node n has the literal 2n, and its negation 2n + 1. Node 0 is `true`, and the atoms follow.
    `roots[k]` is the formula on a trace of length k + 1.
    """

    def __init__(self, recurrence: Recurrence, atoms: Sequence[str], time: int) -> None:
        self.first_gate = 2 * (1 + time * len(atoms))
        self.gates: list[tuple[int, int, int]] = []
        self.roots: list[int] = []
        carries = [self.constant(end) for end in recurrence.ends]
        for instant in range(time):
            now = {atom: 2 * (1 + instant * len(atoms) + k) for k, atom in enumerate(atoms)}
            root, carries = recurrence.step(self, now, carries)
            self.roots.append(root)

    def constant(self, value: bool) -> int:
        return 0 if value else 1

    def negate(self, a: int) -> int:
        return a ^ 1

    def conjoin(self, a: int, b: int) -> int:
        self.gates.append((gate := self.first_gate + 2 * len(self.gates), a, b))
        return gate

    def disjoin(self, a: int, b: int) -> int:
        return self.conjoin(a ^ 1, b ^ 1) ^ 1

    def imply(self, a: int, b: int) -> int:
        return self.disjoin(a ^ 1, b)

    def lift(self, roots: NDArray[np.int64], goal: Floats, start: Floats, max_passes: int) -> Moves:
        """(atoms over time, B): 1 where an atom is lifted to the goal, -1 where its negation is."""
        members = np.arange(len(roots))
        best = moves = landmark = np.zeros(start.shape, np.int8)
        closest, done = np.full(len(roots), -np.inf), np.zeros(len(roots), bool)
        for passes in range(max_passes + 1):
            values = self._evaluate(np.where(moves == 0, start, moves * goal))
            best = np.where(values[roots, members] > closest, moves, best)
            closest = np.maximum(closest, values[roots, members])
            if (done | (closest >= goal)).all():
                break
            asked = self._propose(values, roots, goal)
            up, down = asked[2 : self.first_gate : 2], asked[3 : self.first_gate : 2]
            # An atom that is asked to go both ways takes the larger change.
            up &= ~down | (values[2 : self.first_gate : 2] <= 0)
            earlier, moves = moves, np.select([up, down], [np.int8(1), np.int8(-1)], moves)
            done |= (moves == earlier).all(0) | (moves == landmark).all(0)
            if passes.bit_count() == 1:  # Brent's cycle detection
                landmark = moves
        return best

    def _evaluate(self, atoms: Floats) -> Floats:
        values = np.empty((self.first_gate + 2 * len(self.gates), atoms.shape[1]))
        # Constants are infinite, so that at a tie the argument that can move is chosen.
        values[0], values[2 : self.first_gate : 2] = np.inf, atoms
        values[1 : self.first_gate : 2] = -values[0 : self.first_gate : 2]
        for gate, a, b in self.gates:
            values[gate + 1] = -np.minimum(values[a], values[b], out=values[gate])
        return values

    def _propose(self, values: Floats, roots: NDArray[np.int64], goal: Floats) -> NDArray[np.bool_]:
        """From the root down, the literals that are below the goal and must be lifted to it."""
        below = values < goal
        asked = np.zeros_like(below)
        asked[roots, np.arange(len(roots))] = True
        for gate, a, b in reversed(self.gates):
            if (raised := asked[gate] & below[gate]).any():  # lift every argument
                asked[a] |= raised
                asked[b] |= raised
            if (lowered := asked[gate + 1] & below[gate + 1]).any():  # lower only the smallest
                first = values[a] <= values[b]
                asked[a ^ 1] |= lowered & first
                asked[b ^ 1] |= lowered & ~first
        return asked & below


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [TILR]
