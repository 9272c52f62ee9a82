"""The columns of a results file, and what each may hold."""

from typing import Literal

FORMAT_VERSION = 1
STATUSES = ("ok", "failed", "unsupported")

type Kind = Literal["text", "integer", "fraction", "seconds", "flag"]

KINDS: dict[str, Kind] = {
    "suite": "text",
    "task": "text",
    "module": "text",
    "seed": "integer",
    "status": "text",
    "image_accuracy": "fraction",
    "unseen_image_accuracy": "fraction",
    "sequence_accuracy": "fraction",
    "balanced_accuracy": "fraction",
    "majority_accuracy": "fraction",
    "logic_seconds_per_epoch": "seconds",
    "compile_seconds": "seconds",
    "train_seconds": "seconds",
    "epochs": "integer",
    "gates_per_instant": "integer",
    "backend": "text",
    "device": "text",
    "threads": "integer",
    "jobs": "integer",
    "reason": "text",
    "permuted_image_accuracy": "fraction",
    "shortcut": "text",
    "classes": "integer",
    "length": "integer",
    "settings": "text",
    "precision": "text",
    "captured": "flag",
    "format_version": "integer",
    "suite_version": "integer",
    "module_version": "text",
    "task_hash": "text",
    "data_hash": "text",
    "module_hash": "text",
    "data_seed": "integer",
    "training_seed": "integer",
    "versions": "text",
    "hardware": "text",
    "machine": "text",
}

COLUMNS = tuple(KINDS)
ACCURACIES = tuple(name for name, kind in KINDS.items() if kind == "fraction")
TIMES = tuple(name for name, kind in KINDS.items() if kind == "seconds")

NEVER_EMPTY = ("suite", "task", "module", "seed", "status")
REQUIRED = (*NEVER_EMPTY, "image_accuracy", "sequence_accuracy")
