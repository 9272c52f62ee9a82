import re


def test_the_examples_print_what_the_page_says(pytestconfig, capsys):
    page = (pytestconfig.rootpath / "docs/exact.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        exec(example, {"__name__": "example"})
        assert capsys.readouterr().out.split() == re.findall(r"  # ([\d.]+)", example)
