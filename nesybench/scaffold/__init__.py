"""Writes a small installable plugin to start from."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from nesybench.errors import InputError, unknown
from nesybench.registry import SUPERVISED, modules

TEMPLATES = ("tnorm", "torch")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_MAX_CHARACTERS = 64
# A mode of the trainer, and the two names whose files would hide nesybench's own packages.
_RESERVED = (SUPERVISED, "baselines", "suites")


def write_plugin(name: str, folder: Path, template: str = "tnorm") -> Path:
    """Fill a new or empty folder with a plugin whose module is `name`, and return its file."""
    if template not in TEMPLATES:
        raise unknown("template", template, TEMPLATES)
    if len(name) > _MAX_CHARACTERS or not _NAME.fullmatch(name):
        raise InputError(
            f"can't name a module {name!r}: use up to {_MAX_CHARACTERS} letters and digits, "
            "starting with a letter, with - or _ between words"
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; choose another name, or a folder with --out")
    if name.lower() in _RESERVED or name in modules():
        raise InputError(f"the name {name!r} is taken")

    words = re.split(r"[-_]", name)
    slug = "_".join(words).lower()
    values = {
        "name": name,
        "file": f"nesybench_{slug}",
        "distribution": f"nesybench-{'-'.join(words).lower()}",
        # The suffix keeps a name such as "spec" or "none" from hiding another, or a keyword.
        "Class": "".join(word.capitalize() for word in words) + "Logic",
    }
    contents = {
        f"nesybench_{slug}.py": f"{template}.py",
        f"test_{slug}.py": "test.py",
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
    }
    folder.mkdir(parents=True, exist_ok=True)
    for target, source in contents.items():
        text = files(__name__).joinpath("templates", f"{source}.in").read_text("utf-8")
        (folder / target).write_text(Template(text).substitute(values), "utf-8")
    return folder / f"nesybench_{slug}.py"
