"""A training epoch and its peak memory, beside a plain PyTorch loop with the same mathematics.

The plain loop feeds the paper's network real instants only, keeps its data on the device, and uses
the same fast logic module, so the ratio is the trainer's alone. Each side runs in a fresh process.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import torch
from torch import nn

from nesybench import create_module
from nesybench.tasks import Task, TaskData, generate, load_suite
from nesybench.training import Setup, train
from nesybench.training.networks import learning_rate

MODULE = "diffltlf-product"


def plain_cnn(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1600, 1024), nn.ReLU(), nn.Dropout(0.5)),
        nn.Linear(1024, outputs),
    )


def plain_epoch(task: Task, data: TaskData, setup: Setup) -> float:
    """The plain loop's fastest epoch, which spares it its warm-up."""
    device = setup.torch_device()
    (pool,) = data.pools.values()
    pixels = pool.images.to(device)
    images, lengths, labels, real = (
        torch.tensor(array, device=device)
        for array in (data.train.images, data.train.lengths, data.train.labels, data.train.real)
    )
    network = plain_cnn(task.streams[0].classes).to(device)
    module = create_module(MODULE, task.spec).to(device)
    optimizer = torch.optim.Adam(network.parameters(), learning_rate(task, data))
    module.loss(torch.rand(1, 2, len(task.spec.atoms), device=device), None, labels[:1])
    marks = [time.perf_counter()]
    for _ in range(task.epochs):
        for rows in torch.randperm(len(lengths), device=device).split(task.batch_size):
            shown = images[rows][real[rows]]
            probabilities = network(pixels[shown.flatten()]).softmax(-1)
            traces = probabilities.new_zeros(*real[rows].shape, len(task.spec.atoms))
            traces[real[rows]] = probabilities.view(len(shown), -1)
            loss = module.loss(traces, lengths[rows], labels[rows].float())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()
        marks.append(time.perf_counter())
    return min(end - start for start, end in pairwise(marks))


def our_epoch(task: Task, data: TaskData, setup: Setup) -> float:
    """The mean epoch, as a results row reports it: capturing graphs included."""
    if setup.device != "cpu":
        train(task.changed(epochs=1), data, MODULE, 0, setup)  # cuDNN loads its kernels
    return float(train(task, data, MODULE, 0, setup).metrics["train_seconds"]) / task.epochs


def measure(side: str, name: str, args: argparse.Namespace) -> tuple[float, float]:
    torch.set_num_threads(args.threads)
    suite = load_suite("sequence-length" if "len" in name else "formula-complexity")
    task = suite.select(name)[0].changed(epochs=args.epochs)
    data = generate(task, 0, args.data_dir)
    data = replace(data, train=data.train[: args.steps and args.steps * task.batch_size])
    setup = Setup(args.device, **({"memory_budget": args.budget << 20} if args.budget else {}))
    seconds = {"plain": plain_epoch, "ours": our_epoch}[side](task, data, setup)
    if args.device == "cpu":
        return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds, torch.cuda.max_memory_reserved() / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", default="mnist-set2-c8,mnist-c4-len20")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--steps", type=int, help="shorten each epoch to this many batches")
    parser.add_argument(
        "--budget", type=int, help="MiB of activations; a small one forces recomputation"
    )
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    print(f"{'task':18}{'plain s':>10}{'ours s':>10}{'ratio':>8}{'plain GB':>10}{'ours GB':>9}")
    for name in args.tasks.split(","):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            plain, plain_peak = pool.submit(measure, "plain", name, args).result()
            ours, peak = pool.submit(measure, "ours", name, args).result()
        row = f"{plain:10.4f}{ours:10.4f}{plain / ours:7.1f}x{plain_peak:10.1f}{peak:9.1f}"
        print(f"{name:18}{row}", flush=True)


if __name__ == "__main__":
    main()
