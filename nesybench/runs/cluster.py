"""Workers on a Ray cluster.

Each is an actor that holds an ordinary worker process. So a module that crashes or hangs fails
just as it does locally, and the death of an actor is the cluster's fault and worth a retry.
"""

import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from unittest import mock

from nesybench.errors import InputError
from nesybench.runs.dispatch import WorkerLost
from nesybench.runs.plan import Run
from nesybench.runs.plugins import Plugins
from nesybench.runs.process import ProcessWorker
from nesybench.runs.record import Record
from nesybench.runs.resources import cores

LOCAL = "local"


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join the cluster at `address`, or start a private one for "local"."""
    if find_spec("ray") is None:
        raise InputError("running on Ray needs nesybench's ray extra, or: pip install ray")
    import ray

    if ray.is_initialized():
        raise InputError("this process is already connected to Ray; call ray.shutdown() first")
    # Unless "clusters" are off, Ray learns its own address from a socket aimed at a public server,
    # and a private cluster listens on the network. A driver that joins a cluster takes its address
    # from its node. The variable, for Ray's own processes, works on Linux too.
    quiet = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    on_terminate = signal.getsignal(signal.SIGTERM)
    with (
        mock.patch.dict(os.environ, quiet),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With the dashboard and usage statistics both off, Ray's API server still asks three
        # clouds' metadata services where it is. No option stops it, and nothing here needs it.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        try:
            if address == LOCAL:
                # Looking for TPUs would be another call to a metadata service.
                ray.init(LOCAL, include_dashboard=False, num_cpus=cores(), resources={"TPU": 0})
            else:
                ray.init(address)
        except Exception as error:  # a node that is slow to start raises a bare one
            raise InputError(f"can't use the Ray cluster at {address!r}: {error}") from error
        try:
            # Ray's handler would end the cluster under the runs, before they are put away.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate or signal.SIG_DFL)
            yield
        finally:
            ray.shutdown()


def share_cluster(device: str, jobs: int | None, threads: int) -> tuple[int, float]:
    """(workers, GPUs each). `jobs=None` fills the cluster as it is now."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if device == "cuda":
        nodes = [node for node in nodes if node.get("GPU")]
    room = sum(int(node.get("CPU", 0)) // threads for node in nodes)
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if not room:
        needs = f"{threads} CPU" + (" and a GPU" if device == "cuda" else "")
        raise InputError(f"no node of the Ray cluster has {needs}")
    if device == "cpu":
        return jobs or room, 0
    jobs = jobs or min(room, gpus)
    return jobs, 1 / math.ceil(jobs / gpus)


class _Host:
    """The actor. Ray gives it its GPU through the environment, which the process inherits."""

    def __init__(self, plugins: Plugins, threads: int, time_limit: float | None) -> None:
        self._worker = ProcessWorker(plugins, threads, time_limit)

    def ready(self) -> None:
        """Returns once the cluster has made room for the actor."""

    def perform(self, run: Run) -> Record:
        record = self._worker.perform(run, lambda epochs: None)
        print(f"{run}: {record.status} on {record.row.get('hardware', 'unknown hardware')}")
        return record


class RayWorker:
    def __init__(
        self, plugins: Plugins, threads: int, time_limit: float | None, gpus: float
    ) -> None:
        import ray

        host: Any = ray.remote(num_cpus=threads, num_gpus=gpus)(_Host)
        self._launch: Callable[[], Any] = lambda: host.remote(plugins, threads, time_limit)
        self._changing = threading.Lock()
        self._actor: Any = self._launch()
        self._lost = self._closed = self._ready = False

    def prepare(self) -> None:
        """A worker takes no run before it is placed, so a busy cluster holds none of them up."""
        import ray

        while not self._ready and not self._closed:
            try:
                ray.get(self._actor.ready.remote())
                self._ready = True
            except ray.exceptions.RayActorError as error:
                if self._lost or error.actor_init_failed:
                    raise InputError(f"a Ray worker could not start: {error}") from error
                self._replace()
        self._lost = False

    def perform(self, run: Run, on_epoch: Callable[[int], None]) -> Record:
        import ray

        try:
            record: Record = ray.get(self._actor.perform.remote(run))
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            self._replace()
            raise WorkerLost(str(error)) from error
        return record

    def _replace(self) -> None:
        import ray

        with self._changing:
            self._lost, self._ready = True, False
            if not self._closed:
                ray.kill(self._actor)
                self._actor = self._launch()

    def close(self) -> None:
        import ray

        with self._changing:
            self._closed = True
            ray.kill(self._actor)
