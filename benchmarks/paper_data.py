"""Train on the one data set that the DiffLTLf paper's ten runs share. See docs/paper.md.

The suites draw new data for every seed. Here a seed only chooses the split, the weights and the
batches. The order of the draws is as logictensornetworks/sLTN reports it from the paper's code.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from nesybench.cli.options import add_data_dir
from nesybench.runs.plan import read_seeds
from nesybench.tasks import Sequences, Task, TaskData, generate, label_traces, load_suite
from nesybench.training import train


def shared_sequences(task: Task, members: list[np.ndarray]) -> Sequences:
    """`members` lists each class's training images."""
    rng = Random(70 + 50 * len(members))
    classes = np.zeros((task.sequences, task.length[1], len(task.streams)), np.int32)
    images, lengths = np.zeros_like(classes), np.zeros(task.sequences, np.int64)
    for row in range(task.sequences):
        lengths[row] = rng.randint(*task.length)
        for instant in range(lengths[row]):
            shown = classes[row, instant] = [rng.randrange(len(members)) for _ in task.streams]
            images[row, instant] = [rng.choice(members[number]) for number in shown]
    return Sequences(images, classes, lengths, label_traces(task, classes, lengths))


def paper_data(task: Task, seed: int, data_dir: Path | None, order: list[int]) -> TaskData:
    usual = generate(task, seed, data_dir)
    ((name, pool),) = usual.pools.items()
    members = [np.flatnonzero((pool.classes == label) & ~pool.source.test) for label in order]
    sequences = shared_sequences(task, members[: task.streams[0].classes])
    sequences = sequences[np.random.default_rng(seed).permutation(len(sequences))]
    cut, pools = len(usual.train), {name: replace(pool, unseen=pool.unseen[:0])}
    return replace(usual, train=sequences[:cut], test=sequences[cut:], pools=pools)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="of formula-complexity")
    parser.add_argument("--module", default="diffltlf-product")
    parser.add_argument("--seeds", default="1", help="a count, or a range such as 2..3")
    parser.add_argument("--classes", type=int, nargs="+", default=range(10), help="their order")
    add_data_dir(parser)
    args = parser.parse_args()
    for task in load_suite("formula-complexity").select(args.tasks):
        for seed in read_seeds(args.seeds):
            data = paper_data(task, seed, args.data_dir, args.classes)
            positives = data.train.labels.sum() + data.test.labels.sum()
            scores = train(task, data, args.module, seed).metrics
            print(
                f"{task.name} ({positives} positive) {args.module} seed {seed}: "
                f"image {scores['image_accuracy']:.1%}, sequence {scores['sequence_accuracy']:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
