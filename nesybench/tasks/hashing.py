"""Short content hashes, and random numbers, that are the same on every machine."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nesybench.errors import InputError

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


def random_stream(seed: int) -> np.random.Generator:
    """A generator whose algorithm is named, since NumPy is free to change its default."""
    return np.random.Generator(np.random.PCG64(seed))


def stamps_of(files: Iterable[Path]) -> Stamps:
    """A cache key that changes when one of the files is edited."""
    try:
        return tuple((file, (status := file.stat()).st_size, status.st_mtime_ns) for file in files)
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from error


@lru_cache(maxsize=16)
def digest_files(stamps: Stamps) -> str:
    """The hash of the files' bytes, in order. Their names play no part."""
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file, _, _ in stamps])
