"""The pages under docs/, and their examples."""

import re
from pathlib import Path


def page(name):
    return (Path(__file__).parents[2] / "docs" / name).read_text("utf-8")


def blocks(name, *languages):
    found = re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", page(name), re.DOTALL)
    assert found
    return found
