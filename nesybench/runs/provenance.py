"""What a row says about the software and the machine that made it."""

import hashlib
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch


@cache
def provenance(device: str) -> dict[str, str]:
    """The columns `versions`, `hardware` and `machine`, for a run in this process."""
    libraries = {
        "nesybench": version("nesybench"),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numpy": version("numpy"),
        "numba": version("numba"),
    }
    return {
        "versions": " ".join(f"{name}={number}" for name, number in libraries.items()),
        "hardware": torch.cuda.get_device_name() if device == "cuda" else _processor(),
        "machine": _machine(),
    }


def _processor() -> str:
    name = re.search(r"^model name\s*:(.+)", _system_file("/proc/cpuinfo"), re.MULTILINE)
    return " ".join(name[1].split()) if name else platform.processor() or platform.machine()


def _machine() -> str:
    """Tells machines apart without publishing their names."""
    identity = f"{_system_file('/etc/machine-id')} {platform.node()} {_processor()}"
    return "m" + hashlib.sha256(identity.encode()).hexdigest()[:11]


def _system_file(name: str) -> str:
    return Path(name).read_text() if Path(name).exists() else ""
