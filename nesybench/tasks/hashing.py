"""Short content hashes that are the same on every machine."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

type Stamps = tuple[tuple[Path, int, int], ...]


def digest(*parts: Any) -> str:
    """Sixteen hex digits for a mix of NumPy arrays and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            array = np.ascontiguousarray(part, dtype=part.dtype.newbyteorder("<"))
            state.update(f"{array.dtype.str}{array.shape}".encode())
            state.update(array.reshape(-1).data)
        else:
            state.update(json.dumps([part], sort_keys=True).encode())
    return state.hexdigest()[:16]


def stamps_of(files: Iterable[Path]) -> Stamps:
    """A cache key that changes when one of the files is edited."""
    return tuple((file, (status := file.stat()).st_size, status.st_mtime_ns) for file in files)


@lru_cache(maxsize=16)
def digest_files(stamps: Stamps) -> str:
    """The hash of the files' bytes, in order. Their names play no part."""
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file, _, _ in stamps])
