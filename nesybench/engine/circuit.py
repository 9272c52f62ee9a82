"""Straight-line circuits, and the scan program that back ends run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from nesybench.engine.derivative import pull_back
from nesybench.engine.gates import Op, Signal, Wire, constant
from nesybench.errors import InputError

type Step = Callable[[list[Wire], list[Wire]], tuple[Sequence[Signal], Sequence[Signal]]]

_NOT_TENSORS = (
    "torch, NumPy and math can't take a wire: use + - * / ** and minimum, maximum, exp, log and "
    "select from nesybench.engine"
)


class Gate(NamedTuple):
    op: Op
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Circuit:
    """A function of numbers. Its slots are the arguments, then the constants, then the gates."""

    arguments: int
    constants: tuple[float, ...]
    gates: tuple[Gate, ...]
    results: tuple[int, ...]

    @property
    def gate_count(self) -> int:
        return len(self.gates)

    @property
    def first_gate(self) -> int:
        return self.arguments + len(self.constants)

    @cached_property
    def used_arguments(self) -> tuple[int, ...]:
        """The arguments on which some result depends."""
        read = {slot for gate in self.gates for slot in gate.operands}.union(self.results)
        return tuple(sorted(slot for slot in read if slot < self.arguments))

    @cached_property
    def derivative(self) -> Circuit:
        """The circuit from (arguments, gradients of the results) to gradients of the arguments."""

        def backward(given: list[Wire]) -> list[Wire]:
            arguments, gradients = given[: self.arguments], given[self.arguments :]
            wires = [*arguments, *map(constant, self.constants)]
            for op, operands in self.gates:
                wires.append(Wire(op, tuple(wires[slot] for slot in operands)))
            seeds = [(wires[slot], g) for slot, g in zip(self.results, gradients, strict=True)]
            return pull_back(wires, seeds, arguments)

        return trace(backward, self.arguments + len(self.results))


def trace(function: Callable[[list[Wire]], Sequence[Signal]], arguments: int) -> Circuit:
    """Call `function` once on wires. Equal gates are shared and unused ones dropped."""
    given = [Wire(Op.ARGUMENT) for _ in range(arguments)]
    return _freeze(given, function(list(given)))


def _freeze(given: Sequence[Wire], signals: Sequence[Signal]) -> Circuit:
    arguments = len(given)
    results = [constant(signal) for signal in signals]
    wires = _reachable(results)
    slots = {wire.serial: slot for slot, wire in enumerate(given)}
    constants: dict[float, int] = {}
    for wire in wires:
        if wire.op is Op.CONSTANT:
            slots[wire.serial] = constants.setdefault(wire.value, arguments + len(constants))
        elif wire.op is Op.ARGUMENT and wire.serial not in slots:
            raise InputError("the step uses a wire that belongs to another step")
    gates: dict[Gate, int] = {}
    first_gate = arguments + len(constants)
    for wire in wires:
        if wire.operands:
            operands = [slots[operand.serial] for operand in wire.operands]
            if wire.op in (Op.ADD, Op.MUL, Op.LOGADDEXP):
                operands.sort()
            gate = Gate(wire.op, tuple(operands))
            slots[wire.serial] = gates.setdefault(gate, first_gate + len(gates))
    outputs = tuple(slots[result.serial] for result in results)
    return Circuit(arguments, tuple(constants), tuple(gates), outputs)


def _reachable(results: Sequence[Wire]) -> list[Wire]:
    """The wires behind `results`, in the order in which they were made."""
    found: dict[int, Wire] = {}
    pending = list(results)
    while pending:
        wire = pending.pop()
        if wire.serial not in found:
            found[wire.serial] = wire
            pending.extend(wire.operands)
    return [found[serial] for serial in sorted(found)]


@dataclass(frozen=True)
class Program:
    """A scan. `step` maps (inputs, carries) to the next carries.

    The scan's outputs are carries too: `outputs` says which, after a trace's last step. So
    `step.derivative` maps (inputs, carries, gradients of the next carries) to the gradients of
    (inputs, carries).
    """

    inputs: int
    initial: tuple[float, ...]
    step: Circuit
    outputs: tuple[int, ...]
    reverse: bool


def trace_scan(step: Step, inputs: int, initial: Sequence[float], reverse: bool) -> Program:
    """The program of a step function. An output that isn't already a carry gets its own."""
    carried = len(initial)
    given = [Wire(Op.ARGUMENT) for _ in range(inputs + carried)]
    try:
        carries, results = step(given[:inputs], given[inputs:])
    except (TypeError, AttributeError) as error:
        if "Wire" in str(error):
            raise TypeError(f"{error}. {_NOT_TENSORS}").with_traceback(
                error.__traceback__
            ) from None
        raise
    if len(carries) != carried:
        raise InputError(f"the step returns {len(carries)} carries, and `initial` has {carried}")
    if not results:
        raise InputError("the step returns no output")
    traced = list(carries)
    position = {id(carry): index for index, carry in enumerate(carries)}
    for result in results:
        if id(result) not in position:
            position[id(result)] = len(traced)
            traced.append(result)
    added = len(traced) - carried
    circuit = _freeze(given + [Wire(Op.ARGUMENT) for _ in range(added)], traced)
    outputs = tuple(position[id(result)] for result in results)
    return Program(inputs, (*map(float, initial), *[0.0] * added), circuit, outputs, reverse)
