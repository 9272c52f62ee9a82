"""numba compilation, cached in the user's cache folder so that a read-only install works."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from platformdirs import user_cache_path

CACHE = user_cache_path("nesybench")
# numba watches only a function's own file, so each version of the shared ones gets a folder.
_SHARED = [Path(__file__).with_name(f"numba_{name}.py") for name in ("gates", "rows")]
_VERSION = hashlib.sha256(b"".join(file.read_bytes() for file in _SHARED)).hexdigest()[:12]


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile `function`. Keep its callees in its own file, or in the shared ones."""
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(chosen or CACHE / "numba", _VERSION))
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = chosen
