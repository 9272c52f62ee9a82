"""One trainer for every module."""

from nesybench.training.classifier import Classifier, load_classifier, weights_file
from nesybench.training.networks import find_perception
from nesybench.training.setup import Setup
from nesybench.training.trainer import Outcome, train

__all__ = [
    "Classifier",
    "Outcome",
    "Setup",
    "find_perception",
    "load_classifier",
    "train",
    "weights_file",
]
