"""A circuit as the flat instruction array that the CPU kernels interpret."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nesybench.engine.circuit import Circuit, Program
from nesybench.engine.numba_gates import INSTRUCTIONS
from nesybench.engine.numba_kernels import Array
from nesybench.engine.numba_rows import FIELDS

_OPCODES = {name: opcode for opcode, name in enumerate(INSTRUCTIONS)}

type _Instructions = dict[int, tuple[str, tuple[int, ...]]]


class Code(NamedTuple):
    """A kernel's first arguments, and the number of slots that it needs."""

    arguments: tuple[Array, Array, Array]
    slots: int


def taped(program: Program) -> list[int]:
    """The step's arguments that its derivative reads."""
    step = program.step
    return [slot for slot in step.derivative.used_arguments if slot < step.arguments]


def forward_code(program: Program, kept: Sequence[int]) -> Code:
    """The step, which puts the arguments `kept` on the tape."""
    step = program.step
    columns = [slot for slot in step.used_arguments if slot < program.inputs]
    carries = range(program.inputs, step.arguments)
    moves = dict(zip(carries, step.results, strict=True))
    code, places, slots = _assemble(step, [*columns, *carries], moves, [])
    start = [*[0.0] * len(columns), *program.initial, *step.constants]
    # Inputs that no gate reads all go to one further slot.
    table = [slots + 1, program.reverse, len(kept)]
    table += [places.get(column, slots) for column in range(program.inputs)]
    table += [places[slot] for slot in kept]
    table += [len(columns) + carry for carry in program.outputs]
    return Code((code, np.array(start), np.array(table)), slots + 1)


def backward_code(program: Program, kept: Sequence[int]) -> Code:
    derivative = program.step.derivative
    carries = range(program.step.arguments, derivative.arguments)
    moves = dict(zip(carries, derivative.results[program.inputs :], strict=True))
    wanted = list(derivative.results[: program.inputs])
    code, places, slots = _assemble(derivative, [*kept, *carries], moves, wanted)
    start = [*[0.0] * (len(kept) + len(carries)), *derivative.constants]
    table = [slots, program.reverse, len(kept), len(carries), *(places[slot] for slot in wanted)]
    table += [len(kept) + carry for carry in program.outputs]
    return Code((code, np.array(start), np.array(table)), slots)


def _assemble(
    circuit: Circuit, arguments: Sequence[int], moves: Mapping[int, int], wanted: list[int]
) -> tuple[Array, dict[int, int], int]:
    """The instructions, the slot of each of the circuit's values, and the number of slots.

    The first slots are `arguments`, then the constants; the rest are reused as values die. After
    the instructions, each argument in `moves` holds the value that it maps to, and the `wanted`
    values are intact. Those that had to be copied for that are renamed in `wanted`.
    """
    moves = {target: source for target, source in moves.items() if target != source}
    instructions = _fused(circuit, [*moves.values(), *wanted])
    overwritten = sorted(moves.keys() & {*moves.values(), *wanted})
    copies = {
        old: new for new, old in enumerate(overwritten, circuit.first_gate + len(circuit.gates))
    }
    instructions |= {new: ("COPY", (old,)) for old, new in copies.items()}
    moves = {target: copies.get(source, source) for target, source in moves.items()}
    wanted[:] = [copies.get(value, value) for value in wanted]

    last_use = {used: value for value, (_, operands) in instructions.items() for used in operands}
    lasting = {*moves.values(), *wanted}
    targets = {source: target for target, source in moves.items()}
    fixed = [*arguments, *range(circuit.arguments, circuit.first_gate)]
    places = {value: slot for slot, value in enumerate(fixed)}
    slots, free, rows = len(fixed), [], []
    for value, (name, operands) in instructions.items():
        for used in set(operands):
            if last_use[used] == value and used >= circuit.first_gate and used not in lasting:
                free.append(places[used])
        if value in targets and last_use.get(targets[value], 0) <= value:
            places[value] = places[targets[value]]
        elif free:
            places[value] = free.pop()
        else:
            places[value], slots = slots, slots + 1
        rows.append((_OPCODES[name], places[value], *[places[used] for used in operands]))
    for target, source in moves.items():
        if places[target] != places[source]:
            rows.append((_OPCODES["COPY"], places[target], places[source]))
    padded = [row + (0,) * (FIELDS - len(row)) for row in rows]
    return np.array(padded, np.int32).reshape(-1, FIELDS), places, slots


def _fused(circuit: Circuit, results: Sequence[int]) -> _Instructions:
    """The gates, with each product that only one sum reads folded into that sum."""
    uses = Counter([*results, *(used for gate in circuit.gates for used in gate.operands)])
    instructions: _Instructions = {}

    def foldable(value: int) -> bool:
        return uses[value] == 1 and value in instructions and instructions[value][0] == "MUL"

    for value, (op, operands) in enumerate(circuit.gates, circuit.first_gate):
        name = op.name
        if name in ("ADD", "SUB"):
            a, b = operands
            if name == "ADD" and foldable(a):
                a, b = b, a
            if name == "ADD" and foldable(a) and foldable(b):
                name, operands = "ADD_MUL_MUL", instructions.pop(a)[1] + instructions.pop(b)[1]
            elif foldable(b):
                name, operands = f"{name}_MUL", (a, *instructions.pop(b)[1])
        instructions[value] = (name, operands)
    return instructions
