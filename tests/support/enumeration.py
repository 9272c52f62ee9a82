"""Probabilities over classes by listing every trace."""

import itertools

import numpy as np
import torch

from nesybench import Spec


def streams(**sizes):
    """Groups named as a task names them: x=2 gives x0 and x1."""
    return {name: [f"{name}{k}" for k in range(size)] for name, size in sizes.items()}


def letters(spec: Spec):
    """(letters, class atoms): every assignment that gives each group exactly one class."""
    grouped = {atom for group in spec.groups for atom in group}
    free = [(None, atom) for atom in spec.class_atoms if atom not in grouped]
    choices = itertools.product(*spec.groups, *free)
    return np.array([[atom in choice for atom in spec.class_atoms] for choice in choices])


def probabilities(spec: Spec, logits):
    """A softmax over each group's columns, and a sigmoid on the others."""
    result = logits.sigmoid().clone()
    for group in spec.groups:
        columns = [spec.class_atoms.index(atom) for atom in group]
        result[..., columns] = logits[..., columns].softmax(-1)
    return result


def letter_weights(spec: Spec, trace):
    """(T, letters): the probability of each letter at each instant."""
    grouped = {atom for group in spec.groups for atom in group}
    absent = torch.where(torch.tensor([a in grouped for a in spec.class_atoms]), 1.0, 1 - trace)
    return torch.where(torch.tensor(letters(spec)), trace[:, None], absent[:, None]).prod(-1)


def enumerated(spec: Spec, trace):
    """P(false) and P(true) for one (T, class atoms) trace, differentiably."""
    alphabet = letters(spec)
    words = np.array(list(itertools.product(range(len(alphabet)), repeat=len(trace))))
    weights = letter_weights(spec, trace)[torch.arange(len(trace)), torch.tensor(words)].prod(-1)
    truth = torch.tensor(spec.satisfied(alphabet[words]))
    return torch.stack([weights[~truth].sum(), weights[truth].sum()])
