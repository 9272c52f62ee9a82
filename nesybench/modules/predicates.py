"""The probabilities of a spec's predicates, from those of the classes."""

import torch
from torch import Tensor, nn

from nesybench.automata.categorical import alphabet_of
from nesybench.automata.multiway import MultiwayDiagram
from nesybench.engine import Scan, Wire, minimum
from nesybench.engine.checks import Lengths, check_shape, clean, real_instants
from nesybench.errors import InputError
from nesybench.logic import Spec
from nesybench.modules.base import LogicModule
from nesybench.modules.flow import Instant


class PredicateLayer(nn.Module):
    """Appends each predicate's exact probability, with the streams independent of each other."""

    def __init__(self, spec: Spec, backend: str | None = None) -> None:
        super().__init__()
        self.width = len(spec.class_atoms)
        diagram = MultiwayDiagram()
        roots = [alphabet_of(spec).diagram_of(name, diagram) for name in spec.predicates]

        def step(inputs: list[Wire], _: list[Wire]) -> tuple[list[Wire], list[Wire]]:
            truths = Instant(spec, inputs).truths(diagram.nodes, roots)
            return [], [minimum(truth, 1) for truth in truths]  # only rounding can pass 1

        self.scan = Scan(step, inputs=self.width, initial=[], backend=backend) if roots else None

    @classmethod
    def before(cls, module: LogicModule, backend: str | None) -> PredicateLayer | None:
        """The layer that turns class probabilities into what `module` reads, if it needs one."""
        needed = module.spec.predicates and not module.reads_classes
        return cls(module.spec, backend) if needed else None

    def forward(self, traces: Tensor, lengths: Lengths = None) -> Tensor:
        """(B, T, class atoms), (B,) or None -> (B, T, atoms)."""
        if self.scan is None:
            return traces
        lengths = check_shape(traces, lengths, self.width)
        traces = torch.where(real_instants(traces, lengths)[..., None], traces, 0.0)
        # Nothing is carried, so each instant goes through the engine as a trace of its own.
        try:
            truths = self.scan(traces.reshape(-1, 1, self.width))
        except InputError:
            clean(traces, lengths)  # names a bad value's place in the caller's own terms
            raise
        return torch.cat([traces, truths.unflatten(0, traces.shape[:2])], dim=2)
