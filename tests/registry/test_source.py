"""An edit that can change a result must change the hash, and a move or a line ending must not."""

import pytest

from nesybench import LogicModule, load_plugin, registry
from nesybench.registry import source_hash


def hash_of(path):
    load_plugin(path)
    return source_hash(registry.modules()["mine"])


def test_an_edit_changes_the_hash_and_undoing_it_restores_it(write):
    first, edited, again = (hash_of(write("mine.py", "mine", f"K = {k}")) for k in (1, 2, 1))
    assert first == again != edited


def test_the_place_and_the_line_endings_do_not_count(write):
    first = hash_of(path := write("mine.py", "mine"))
    copy = write("elsewhere/other.py")
    copy.write_text(path.read_text(), newline="\r\n")
    load_plugin(write("mine.py", "another"))
    assert hash_of(copy) == first


@pytest.mark.parametrize(
    "code",
    [
        "import helpers.inner.deep",
        "from helpers.inner import deep",
        "import helpers.outer",
        "def later():\n    from helpers.inner.deep import K",
    ],
)
def test_files_that_the_plugin_imports_count(write, code):
    write("helpers/__init__.py")
    write("helpers/outer.py", code="from .inner.deep import K")
    write("helpers/inner/__init__.py")
    write("helpers/inner/deep.py", code="K = 1")
    before = hash_of(path := write("mine.py", "mine", code))
    write("helpers/unused.py", code="K = 2")
    assert hash_of(path) == before
    write("helpers/inner/deep.py", code="K = 2")
    assert hash_of(path) != before


def test_a_file_imported_late_counts_even_if_it_cannot_be_parsed(write):
    write("late.py", code="K = (")
    before = hash_of(path := write("mine.py", "mine", "def later(): import late"))
    write("late.py", code="K = ()")
    assert hash_of(path) != before


def test_a_base_class_counts(write):
    write("base.py", "base")
    code = (
        "import base, nesybench\n"
        "class Child(base.Mine): name = 'mine'\n"
        "nesybench_modules = nesybench.hookimpl(lambda: [Child])\n"
    )
    before = hash_of(path := write("mine.py", code=code))
    write("base.py", "base", "K = 2")
    assert hash_of(path) != before


def test_settings_given_to_a_factory_or_a_partial_count(write):
    write(
        "factory.py",
        code="import nesybench\n"
        "def make(p):\n"
        "    class Made(nesybench.LogicModule): name, power = 'mine', p\n"
        "    return Made\n",
    )
    code = (
        "import factory, functools, nesybench, torch\n"
        "nesybench_modules = nesybench.hookimpl(lambda: [factory.make({0})])\n"
        "@nesybench.hookimpl\n"
        "def nesybench_perceptions(): return dict(net=functools.partial(torch.nn.Linear, {0}))\n"
    )
    hashes = [
        (hash_of(write("mine.py", code=code.format(p))), source_hash(registry.perceptions()["net"]))
        for p in (1, 2, 1)
    ]
    assert hashes[0] == hashes[2]
    assert not set(hashes[0]) & set(hashes[1])


def test_a_class_without_a_file_is_never_taken_for_an_earlier_one():
    cell = type("Cell", (LogicModule,), {"__module__": "a_notebook"})
    assert source_hash(cell) != source_hash(cell)
