"""A worker in a process of its own, so that a crash or a hang costs one run and no more."""

import pickle
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psutil

from nesybench.runs.launch import launch
from nesybench.runs.plan import Run
from nesybench.runs.plugins import Plugins
from nesybench.runs.record import Record

_EXIT_SECONDS = 10


class ProcessWorker:
    """Keeps its process between runs, with the images, automata and kernels loaded so far."""

    def __init__(
        self, plugins: Plugins, threads: int, time_limit: float | None, gpu: str | None = None
    ) -> None:
        self._plugins = plugins
        self._time_limit = time_limit
        self._launch = partial(launch, threads, gpu)
        self._closed = False
        self._starting = threading.Lock()
        self._start()

    def _start(self) -> None:
        self._greeted = False
        self._process = self._launch()

    def prepare(self) -> None:
        """Nothing to wait for: a dead process is replaced only once there is a run for it."""

    def perform(self, run: Run, on_epoch: Callable[[int], None]) -> Record:
        with self._starting:
            if self._process.poll() is not None and not self._closed:
                self._release()
                self._start()
        record, started = run.record(), None
        timer = threading.Timer(self._time_limit or threading.TIMEOUT_MAX, self._kill)
        timer.daemon = True
        try:
            if not self._greeted:
                self._send(self._plugins)
                self._greeted = True
            self._send(run)
            assert self._process.stdout is not None
            while True:
                match pickle.load(self._process.stdout):
                    case "started", Record() as record:
                        started = time.monotonic()
                        timer.start()
                    case "epoch", int(epochs):
                        on_epoch(epochs)
                    case "finished", Record() as record:
                        break
        except EOFError, OSError, pickle.UnpicklingError:
            return record.stopped("failed", self._cause_of_death(started))
        finally:
            timer.cancel()
        if record.status == "failed" and run.setup.device == "cuda":
            self._kill()  # an error on the device can spoil the context for every later run
        return record

    def close(self) -> None:
        with self._starting:
            self._closed = True
            self._kill()
            self._release()

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def _kill(self) -> None:
        """Ends the process and whatever it started, which could otherwise hold the pipes open."""
        process = self._process
        if process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
        process.kill()
        process.wait()

    def _release(self) -> None:
        for pipe in filter(None, [self._process.stdin, self._process.stdout]):
            with suppress(OSError):
                pipe.close()

    def _cause_of_death(self, started: float | None) -> str:
        limit = self._time_limit
        late = limit and started and time.monotonic() - started >= limit
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._kill()  # a module may have closed the pipe and lived on
        status = self._process.wait()
        if late:
            return f"passed the time limit of {limit:g} s"
        if status >= 0:
            return f"the process exited with status {status}"
        hint = "; it may have run out of memory" if -status == signal.SIGKILL else ""
        return f"the process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
