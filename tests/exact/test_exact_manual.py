import re

from support.manuals import blocks


def test_the_examples_print_what_the_page_says(capsys):
    examples = blocks("exact.md", "python")
    assert len(examples) == 2
    for example in examples:
        exec(example, {"__name__": "example"})
        assert capsys.readouterr().out.split() == re.findall(r"  # ([\d.]+)", example)
