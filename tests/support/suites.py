"""Small suite files and image folders for tests."""

import json

import numpy as np
from PIL import Image

from nesybench.tasks import load_suite

KEYS = {"name": "t", "formula": "G(x0 -> F y1)", "streams": ["x", "y"], "classes": 2}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write_task(folder, **keys):
    """Writes and loads a suite of one task. A key set to None is left out."""
    lines = [f"{key} = {toml(value)}" for key, value in (KEYS | keys).items() if value is not None]
    path = folder / "suite.toml"
    path.write_text("\n".join(["[[task]]", *lines]))
    return load_suite(path).tasks[0]


def write_image(path, shade, shape=(6, 6)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full(shape, shade, np.uint8)).save(path)
