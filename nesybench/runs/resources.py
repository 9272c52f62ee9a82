"""How many workers this machine gets, with how many threads and which GPU each."""

import os
from collections.abc import Callable

from nesybench.errors import InputError


def cores(physical: bool = False) -> int:
    """The cores that this process may use, within its affinity mask and CPU quota."""
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=physical))


def gpus() -> list[str]:
    """This process's GPUs, as CUDA_VISIBLE_DEVICES names them."""
    import torch

    count = torch.cuda.device_count()
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible.split(",")[:count]
    return [str(index) for index in range(count)]


def share_machine(
    device: str, jobs: int | None, threads: int | None, runs: int, notify: Callable[[str], None]
) -> tuple[int, int]:
    """(workers, threads each), with no more threads in all than cores. `jobs=None` fills up.

    `runs` counts the finished ones too, so that a continued command keeps its thread count.
    """
    if device == "cuda" and not gpus():
        raise InputError("no CUDA device is visible to PyTorch; use --device cpu")
    available = cores()
    if threads and threads > available:
        raise InputError(f"{threads} threads are more than this machine's {available} cores")
    most = available // (threads or 1)
    if jobs is None:
        jobs = min(most, len(gpus())) if device == "cuda" else most
    elif jobs > most:
        notify(f"Using {most} jobs instead of {jobs}: there are {available} cores.")
    jobs = max(1, min(jobs, most, runs))
    if threads is None:
        # Threads that wait for each other gain nothing from sharing a physical core.
        threads = max(1, cores(physical=True) // jobs)
        ceiling = os.environ.get("OMP_NUM_THREADS", "")
        if ceiling.isdecimal():
            threads = min(threads, int(ceiling) or threads)
    return jobs, threads


def gpu_of_each(device: str, jobs: int) -> list[str | None]:
    """Workers take the GPUs in turn, and share them if there are more workers."""
    names: list[str | None] = [*gpus()] if device == "cuda" else [None]
    return [names[index % len(names)] for index in range(jobs)]
