"""Starting a worker's process. Nothing here imports torch, so one can start before that is done."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

type Process = subprocess.Popen[bytes]

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_early: dict[tuple[int, str | None], Process] = {}


def launch(threads: int, gpu: str | None) -> Process:
    if (threads, gpu) in _early:
        return _early.pop((threads, gpu))
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    if gpu is not None:
        environment["CUDA_VISIBLE_DEVICES"] = gpu
    # Not multiprocessing, which would run the caller's script again in the worker. Its own
    # session keeps Ctrl-C from reaching the worker and passing for a failed run.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "nesybench.runs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,
    )


@contextmanager
def head_start(threads: int) -> Iterator[None]:
    """Launch a CPU worker now, so that it imports torch while this process does the same."""
    _early[threads, None] = launch(threads, None)
    try:
        yield
    finally:
        if unused := _early.pop((threads, None), None):
            unused.kill()
            unused.communicate()
