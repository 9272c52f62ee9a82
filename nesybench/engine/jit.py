"""numba compilation, cached in the user's cache folder so that a read-only install works."""

from collections.abc import Callable
from typing import Any, cast

import numba
from platformdirs import user_cache_path

CACHE = user_cache_path("nesybench")


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile `function`. The cache watches only its own file, so keep its callees there too."""
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen or str(CACHE / "numba")
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = chosen
