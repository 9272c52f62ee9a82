"""`nesybench predict`: apply a trained network to image files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nesybench.cli.options import add_plugin
from nesybench.errors import InputError
from nesybench.tables import csv_text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("weights", type=Path, metavar="WEIGHTS", help="from run --save-weights")
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="image files")
    parser.add_argument("--stream", metavar="NAME", help="needed if the task has several")
    add_plugin(parser)


def run(args: Namespace) -> int:
    from nesybench.training import load_classifier

    for image in map(Path, args.images):
        if image.suffix == ".pt":
            raise InputError(f"{image} is a second weights file; give one, and then the images")
        if image.is_dir():
            raise InputError(f"{image} is a folder; give its files, as in {image / '*'}")
    classifier = load_classifier(args.weights, args.stream)
    columns = [f"P({atom})" for atom in classifier.atoms]
    rows = []
    for image, chances in zip(args.images, classifier.read(args.images).tolist(), strict=True):
        least = max(chances) if classifier.output == "softmax" else 0.5
        shown = [atom for atom, p in zip(classifier.atoms, chances, strict=True) if p >= least]
        figures = {name: round(p, 4) for name, p in zip(columns, chances, strict=True)}
        rows.append({"image": image, "class": " ".join(shown) or "none", **figures})
    print(csv_text(["image", "class", *columns], rows), end="")
    return 0
