"""`nesybench new`: a plugin to start from."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from nesybench.scaffold import TEMPLATES, write_plugin


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the module's name, such as my-logic")
    parser.add_argument(
        "--template",
        choices=TEMPLATES,
        default=TEMPLATES[0],
        help="a t-norm on the engine (default), or plain PyTorch with a parameter",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder (default: ./NAME)")


def run(args: Namespace) -> int:
    file = write_plugin(args.name, args.out or Path(args.name), args.template)
    plugin = shlex.quote(str(file))
    print(
        f"Wrote {file}, with a test and a pyproject.toml. Edit it, then:\n\n"
        f"  nesybench check {args.name} --plugin {plugin}\n"
        f"  nesybench run quick --modules {args.name},diffltlf-product --plugin {plugin}"
    )
    return 0
