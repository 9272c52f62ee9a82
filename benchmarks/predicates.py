"""Logic time as a share of the network's, on `relational`: one training batch, one thread.

The logic is the predicates, the loss and its gradient. The network is the trainer's own forward and
backward pass, without the optimiser. Both are timed in CPU seconds.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch

from nesybench import InputError, create_module
from nesybench.registry import split_modules
from nesybench.speed import Batch, logic_step, time_calls
from nesybench.tasks import Task, generate, load_suite
from nesybench.training import Setup
from nesybench.training.perception import Perception, Split

TARGET = 0.1
MODULES = "diffltlf-product,fuzzya,nesya,nesya-sdd,exact,exact-pmi"


def measure(task: Task, modules: list[str], data_dir: Path | None) -> tuple[float, list[float]]:
    """Seconds per step: the networks', and each module's."""
    torch.manual_seed(0)
    data = generate(task, 0, data_dir)
    perception = Perception(task, data, Setup("cpu"))
    split = Split.on(perception.device, data.train)
    rows = np.arange(task.batch_size)
    given = split, torch.from_numpy(rows), perception.sizes(split, rows)

    def read() -> torch.Tensor:
        traces = perception.probabilities(perception(*given))
        traces.backward(traces.detach())
        return traces.detach()

    batch = Batch(read(), split.lengths[rows], split.labels[rows])
    calls = {name: logic_step(create_module(name, task.spec), batch) for name in modules}
    times = time_calls(calls | {"": read}, 0.05, clock=time.process_time)
    return times[""], [times[name] for name in modules]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", default="*", help="patterns, such as 'digits-*,mnist-task5'")
    parser.add_argument("--modules", default=MODULES)
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    modules = split_modules(args.modules)
    worst: dict[str, float] = {}
    print(f"{'task':14}{'network ms':>11}", *(f"{name:>18}" for name in modules), sep="")
    for task in load_suite("relational").select(args.tasks):
        network, logic = measure(task, modules, args.data_dir)
        cells = (f"{seconds * 1e3:10.2f}{seconds / network:8.2%}" for seconds in logic)
        print(f"{task.name:14}{network * 1e3:11.1f}", *cells, sep="", flush=True)
        worst[task.perception] = max(worst.get(task.perception, 0), max(logic) / network)
    print()
    for name, share in worst.items():
        verdict = "met" if share < TARGET else "MISSED"
        print(f"largest share beside the {name}: {share:.2%}  target < {TARGET:.0%}  {verdict}")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
