"""One trainer for every module."""

from nesybench.training.networks import find_perception
from nesybench.training.setup import Setup
from nesybench.training.trainer import Outcome, train

__all__ = ["Outcome", "Setup", "find_perception", "train"]
