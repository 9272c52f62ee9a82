"""Scores on the test sequences, and on images that training never saw."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nesybench.tasks import Stream, TaskData
from nesybench.training.objectives import Objective, facts_of
from nesybench.training.perception import Perception, Split


@dataclass(frozen=True)
class Scores:
    """`confusion` is counts[true][predicted]; for a sigmoid stream, [tn, fp, fn, tp] per fact."""

    image_accuracy: float | None
    sequence_accuracy: float
    balanced_accuracy: float
    majority_accuracy: float
    confusion: dict[str, list[list[int]]]


class Evaluator:
    def __init__(self, data: TaskData, perception: Perception, objective: Objective) -> None:
        self._data, self._perception, self._objective = data, perception, objective
        self._test = Split.on(perception.device, data.test)
        self._rows = torch.arange(len(data.test), device=perception.device)
        self._sizes = perception.eval().sizes(self._test, np.arange(len(data.test)))

    @torch.no_grad()
    def __call__(self) -> Scores:
        perception, test = self._perception.eval(), self._data.test
        logits = perception(self._test, self._rows, self._sizes)
        predicted = self._objective.eval().predict(logits, self._test.lengths).cpu().numpy()
        right = predicted == test.labels
        recalls = [right[test.labels == label].mean() for label in np.unique(test.labels)]
        confusion, accuracies = {}, []
        if test.classes is not None:
            shown = torch.from_numpy(test.classes[test.real])
            parts = perception.by_stream(logits.cpu()[torch.from_numpy(test.real)])
            for index, (stream, part) in enumerate(zip(perception.streams, parts, strict=True)):
                counts, hits = _confusion(stream, part, shown[:, index])
                confusion[stream.name] = counts.tolist()
                accuracies.append(hits.sum().item() / counts.sum().item())
        return Scores(
            image_accuracy=float(np.mean(accuracies)) if accuracies else None,
            sequence_accuracy=float(right.mean()),
            balanced_accuracy=float(np.mean(recalls)),
            majority_accuracy=float(max(test.labels.mean(), (~test.labels).mean())),
            confusion=confusion,
        )

    @torch.no_grad()
    def unseen_accuracy(self) -> float | None:
        """The mean over streams of the mean over classes, on each image set's test split."""
        perception, accuracies = self._perception.eval(), []
        for number, pool in enumerate(self._data.pools.values()):
            if pool.classes is None or not len(pool.unseen):
                continue
            logits = perception.read(number, torch.tensor(pool.unseen, device=perception.device))
            logits, shown = logits.cpu(), torch.from_numpy(pool.classes[pool.unseen])
            for stream in (perception.streams[index] for index in perception.columns[number]):
                own = shown < stream.symbols
                counts, hits = _confusion(stream, logits[own, : stream.classes], shown[own])
                accuracies.append((hits.double() / counts.sum(1)).nanmean().item())
        return float(np.mean(accuracies)) if accuracies else None


def _confusion(stream: Stream, logits: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
    """One row of counts per class or fact, and how many of each row are right."""
    size = stream.classes
    if stream.output == "sigmoid":
        cells = 4 * torch.arange(size) + 2 * facts_of(shown, size) + (logits >= 0)
        counts = cells.flatten().bincount(minlength=4 * size).view(size, 4)
        return counts, counts[:, 0] + counts[:, 3]
    cells = size * shown.long() + torch.from_numpy(logits.numpy().argmax(-1))
    counts = cells.bincount(minlength=size * size).view(size, size)
    return counts, counts.diagonal()
