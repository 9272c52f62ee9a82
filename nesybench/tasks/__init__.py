"""Suites, tasks, and the sequences of images that they generate."""

from nesybench.tasks.data import TaskData, check_task, generate
from nesybench.tasks.images import ImageSet, Pool
from nesybench.tasks.mnist import MissingImages
from nesybench.tasks.readings import readings
from nesybench.tasks.sequences import Sequences
from nesybench.tasks.suites import load_suite
from nesybench.tasks.symbols import atom_traces, label_traces
from nesybench.tasks.task import Stream, Suite, Task

__all__ = [
    "ImageSet",
    "MissingImages",
    "Pool",
    "Sequences",
    "Stream",
    "Suite",
    "Task",
    "TaskData",
    "atom_traces",
    "check_task",
    "generate",
    "label_traces",
    "load_suite",
    "readings",
]
