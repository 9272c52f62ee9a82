"""The value of `exact`, trained on the likelihood of the images given the label.

    loss = -log P(label | q) + log P(label | q_mean)

q is the trace of network probabilities. q_mean is a trace of the same length that holds, at every
instant, each atom's mean over the batch's real instants. The gradient flows through both terms.
"""

import torch
from torch import Tensor

from nesybench import InputError, LogicModule, Spec, hookimpl
from nesybench.modules import label_weights
from nesybench_baselines.exact import IMPOSSIBLE, Exact, widened


class ExactPMI(Exact):
    """`noise` is the share of labels taken to be flipped. Above 0, both labels' likelihoods mix."""

    name = "exact-pmi"

    def __init__(self, spec: Spec, noise: float = 0.0) -> None:
        if not (isinstance(noise, int | float) and 0 <= noise < 0.5):
            raise InputError(f"noise must be at least 0 and below 0.5, not {noise!r}")
        super().__init__(spec)
        self.noise = noise

    def loss(self, traces: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        weights = label_weights(labels, traces)
        if self.noise:
            # Bayes' rule for the true label, with the batch's share of each label as the prior.
            joint = weights.lerp(1 - weights, self.noise) * weights.mean(dim=0)
            weights = joint / joint.sum(dim=1, keepdim=True)
        ratios = self._log_ratios(widened(traces), lengths, weights > 0)
        if self.noise:
            return -(ratios + weights.log()).logsumexp(dim=1).mean().to(traces.dtype)
        return ((weights * ratios).sum() / -len(lengths)).to(traces.dtype)

    def _log_ratios(self, traces: Tensor, lengths: Tensor, needed: Tensor) -> Tensor:
        """(B, 2): log P(label | q) - log P(label | q_mean), for the labels false and true."""
        mean = traces.sum(dim=(0, 1)) / lengths.sum()  # the padding is zero
        batch = len(lengths)
        # Equal lengths share a mean trace, except on a GPU, where shapes must not depend on data.
        if lengths.is_cpu:
            distinct, position = lengths.unique(return_inverse=True)
            also_needed = needed.new_zeros(len(distinct), 2).index_add_(0, position, needed)
        else:
            distinct, position, also_needed = lengths, slice(None), needed
        logs = self.log_probabilities(
            torch.cat([traces, mean.expand(len(distinct), *traces.shape[1:])]),
            torch.cat([lengths, distinct]),
            torch.cat([needed, also_needed]),
        ).nan_to_num(neginf=-IMPOSSIBLE)
        return logs[:batch] - logs[batch:][position]


@hookimpl
def nesybench_modules() -> list[type[LogicModule]]:
    return [ExactPMI]
