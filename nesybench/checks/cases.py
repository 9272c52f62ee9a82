"""Generated formulas and traces to try a module on, and ways to make a failing one smaller."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nesybench.logic import Formula, Spec, atoms_of, random_formula

_BATCH = 6
_SHORT = 6
_LONG = 120
_FREE = ("a", "b", "c")
_STREAMS = {"x": ("x0", "x1", "x2"), "y": ("y0", "y1")}
_CLASSES = _STREAMS["x"] + _STREAMS["y"]
_PREDICATES = {"p": "x > y", "q": "x + y == 2"}
# Every operator appears here, whatever the random formulas turn out to be.
_FORMULAS = (
    "F a",
    "G(a -> F b)",
    "X a | WX !b",
    "(a U b) & (c W a)",
    "(a R b) <-> (c M b)",
    "F(a & last) | false",
)
_RELATIONS = ("before(x1, y1)", "during(x1, y1)", "overlaps(x1, y1)")
_SHOWN = 8


@dataclass(frozen=True)
class Case:
    """A batch: float64 `traces` (B, T, atoms), strictly inside (0, 1), and `lengths` (B,)."""

    spec: Spec
    traces: Tensor
    lengths: Tensor

    @property
    def real(self) -> Tensor:
        """(B, T): false in the padding."""
        return torch.arange(self.traces.shape[1]) < self.lengths[:, None]

    def members(self, rows: Sequence[int]) -> Case:
        return replace(self, traces=self.traces[list(rows)], lengths=self.lengths[list(rows)])

    def cut(self, length: int) -> Case:
        return replace(self, traces=self.traces[:, :length], lengths=self.lengths.clamp(max=length))

    def rounded(self) -> Case:
        """The nearest 0/1 traces in which each group has exactly one true atom."""
        traces = self.traces.round()
        for columns in _group_columns(self.spec):
            likeliest = self.traces[..., columns].argmax(-1)
            traces[..., columns] = torch.eye(len(columns), dtype=traces.dtype)[likeliest]
        return replace(self, traces=traces)

    def smaller(self) -> Iterator[Case]:
        """Simpler cases, the boldest first."""
        batch, length, _ = self.traces.shape
        if batch > 1:
            yield from (self.members([row]) for row in range(batch))
            yield self.members(range(1, batch))
            yield self.members(range(batch - 1))
        if length > 1:
            yield self.cut(length // 2)
            yield self.cut(length - 1)
            yield replace(self, traces=self.traces[:, 1:], lengths=(self.lengths - 1).clamp(min=1))
        if self.spec.relations is None:
            for part in self.spec.formula.children:
                yield replace(self, spec=_with_formula(self.spec, part))

    def __str__(self) -> str:
        spec = self.spec
        lines = [f"formula: {spec.relations.text if spec.relations else spec.formula}"]
        lines += [f"{name} means {p.text}" for name, p in spec.predicates.items()]
        shown = spec.class_atoms if spec.groups else atoms_of(spec.formula)
        for row, length in enumerate(self.lengths.tolist()):
            padded = f", padded to {self.traces.shape[1]}" if length < self.traces.shape[1] else ""
            lines.append(f"trace {row} (length {length}{padded})")
            for atom in shown:
                values = self.traces[row, : min(length, _SHOWN), spec.class_atoms.index(atom)]
                text = " ".join(f"{value:.4g}" for value in values.tolist())
                lines.append(f"  {atom} = {text}{' ...' if length > _SHOWN else ''}")
        return "\n".join(lines)


def generate_specs(count: int, seed: int, *, predicates: bool) -> list[Spec]:
    """Formulas over free atoms and over groups, interval relations, and `count` random ones."""
    rng = random.Random(seed)
    specs = [Spec(formula) for formula in _FORMULAS]
    specs += [Spec(None, _CLASSES, _STREAMS, relations=text) for text in _RELATIONS]
    for index in range(count):
        size = 3 + 9 * index // count
        if index % 2 == 0:
            specs.append(Spec(random_formula(rng, _FREE, size), _FREE))
        elif predicates and index % 4 == 1:
            formula = random_formula(rng, ("x0", *_PREDICATES), size)
            specs.append(Spec(formula, _CLASSES, _STREAMS, _PREDICATES))
        else:
            specs.append(Spec(random_formula(rng, _CLASSES, size), _CLASSES, _STREAMS))
    return specs


def generate_cases(specs: Sequence[Spec], seed: int, *, reads_classes: bool) -> list[Case]:
    """A ragged batch of short traces for each spec, then long ones for every fourth."""
    if not reads_classes:  # to such a module a predicate is one more atom
        specs = [Spec(s.formula, s.atoms, s.groups) if s.predicates else s for s in specs]
    generator = torch.Generator().manual_seed(seed)
    short = [_draw(spec, _BATCH, _SHORT, generator) for spec in specs]
    return short + [_draw(spec, 2, _LONG, generator) for spec in specs[1::4]]


def _draw(spec: Spec, batch: int, length: int, generator: torch.Generator) -> Case:
    shape = (batch, length, len(spec.class_atoms))
    traces = 0.02 + 0.96 * torch.rand(shape, generator=generator, dtype=torch.float64)
    for columns in _group_columns(spec):
        traces[..., columns] /= traces[..., columns].sum(-1, keepdim=True)
    lengths = torch.linspace(1, length, batch).long()[torch.randperm(batch, generator=generator)]
    return Case(spec, traces, lengths)


def _with_formula(spec: Spec, formula: Formula) -> Spec:
    predicates = {name: predicate.text for name, predicate in spec.predicates.items()}
    named = dict(zip(spec.group_names, spec.groups, strict=True))
    return Spec(formula, spec.class_atoms, named if predicates else spec.groups, predicates)


def _group_columns(spec: Spec) -> list[list[int]]:
    return [[spec.class_atoms.index(atom) for atom in group] for group in spec.groups]
