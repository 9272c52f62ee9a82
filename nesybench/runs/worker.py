"""The program of a worker process.

It reads pickles from standard input: the plugins, then one run after another. For each run it
writes ("started", record), any number of ("epoch", count), and ("finished", record).
"""

import faulthandler
import gc
import os
import pickle
import sys
import threading
from queue import SimpleQueue
from typing import Any, BinaryIO

from nesybench.runs.execute import execute
from nesybench.runs.plugins import needs


def main() -> None:
    faulthandler.enable()
    # The pipes are moved aside, so that a module's own printing can't end up in them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=[requests, inbox], daemon=True).start()

    def send(kind: str, content: object) -> None:
        pickle.dump((kind, content), replies)
        replies.flush()

    problems = inbox.get().install()
    # The collector would otherwise walk all of torch's objects again and again.
    gc.freeze()
    while True:
        run = inbox.get()
        if unusable := problems.keys() & needs(run):
            record = run.record().stopped("failed", problems[min(unusable)])
        else:
            record = execute(run, lambda r: send("started", r), lambda n: send("epoch", n))
        send("finished", record)


def _listen(requests: BinaryIO, inbox: SimpleQueue[Any]) -> None:
    """Ends the process when the pipe closes, so that no worker outlives a killed command."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except EOFError:
        os._exit(0)
    except Exception as error:
        print(f"nesybench worker: {error!r}", file=sys.stderr)
        os._exit(1)


if __name__ == "__main__":
    main()
