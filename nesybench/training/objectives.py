"""What a run minimises: a logic module's loss on sequence labels, or the supervised ceiling."""

import torch
from torch import Tensor, nn

from nesybench.engine.checks import real_instants, report
from nesybench.errors import InputError, Unsupported
from nesybench.logic import Spec
from nesybench.modules import LogicModule
from nesybench.modules.predicates import PredicateLayer
from nesybench.training.perception import Perception, Split

_EVALUATION_BATCH = 256


class Weak(nn.Module):
    """The sequence's label is the only signal. Nothing here can reach an image's class."""

    def __init__(
        self, module: LogicModule, perception: Perception, labels: Tensor, backend: str | None
    ) -> None:
        super().__init__()
        self.module, self.targets = module, labels
        self.activate = perception.probabilities
        self.predicates = PredicateLayer.before(module, backend)

    def loss(self, probabilities: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        loss = self.module.loss(self._atoms(probabilities, lengths), lengths, labels)
        if loss.numel() != 1 or not loss.requires_grad:
            raise InputError("the module's loss must be one number, with a gradient")
        return loss

    def predict(self, logits: Tensor, lengths: Tensor) -> Tensor:
        parts = zip(logits.split(_EVALUATION_BATCH), lengths.split(_EVALUATION_BATCH), strict=True)
        values = torch.cat([self.module(self._atoms(self.activate(x), n), n) for x, n in parts])
        if values.shape != lengths.shape:
            raise InputError(f"the module returned shape {tuple(values.shape)}, not (batch,)")
        if report(values.isnan().any()):
            raise FloatingPointError("the module returned NaN")
        return values >= 0.5

    def _atoms(self, probabilities: Tensor, lengths: Tensor) -> Tensor:
        return probabilities if self.predicates is None else self.predicates(probabilities, lengths)


class Supervised(nn.Module):
    """Cross-entropy on every image's class. A sequence is judged by its most likely classes."""

    module = None

    def __init__(self, spec: Spec, perception: Perception, train: Split) -> None:
        super().__init__()
        if train.host.classes is None:
            raise Unsupported("supervised needs image classes, and this task has none")
        self.targets = torch.tensor(train.host.classes, device=perception.device).long()
        self._spec, self._streams, self._by_stream = spec, perception.streams, perception.by_stream

    def activate(self, logits: Tensor) -> Tensor:
        return logits

    def loss(self, logits: Tensor, lengths: Tensor, classes: Tensor) -> Tensor:
        losses = []
        parts = zip(self._streams, self._by_stream(logits), classes.unbind(-1), strict=True)
        for stream, part, shown in parts:
            if stream.output == "sigmoid":
                signed = torch.where(facts_of(shown, stream.classes), part, -part)
                losses.append(-nn.functional.logsigmoid(signed).mean(-1))
            else:
                losses.append(-part.log_softmax(-1).gather(-1, shown[..., None])[..., 0])
        per_instant = torch.stack(losses).mean(0) * real_instants(logits, lengths)
        return per_instant.sum() / lengths.sum()

    def predict(self, logits: Tensor, lengths: Tensor) -> Tensor:
        facts = [
            part >= 0
            if stream.output == "sigmoid"
            else nn.functional.one_hot(part.argmax(-1), stream.classes).bool()
            for stream, part in zip(self._streams, self._by_stream(logits), strict=True)
        ]
        labels = self._spec.satisfied(torch.cat(facts, -1).cpu().numpy(), lengths.cpu().numpy())
        return torch.from_numpy(labels).to(logits.device)


type Objective = Weak | Supervised


def facts_of(masks: Tensor, facts: int) -> Tensor:
    """A sigmoid stream's classes, which are bit masks, as one Boolean per fact."""
    return (masks[..., None] >> torch.arange(facts, device=masks.device)) & 1 == 1
