import pytest

from nesybench import InputError, load_plugin, registry
from nesybench.cli import main
from nesybench.registry import plugins


def test_a_file_adds_its_module_to_the_baselines(write):
    path = write("mine.py", "mine")
    load_plugin(path)
    assert {"mine", "nesya", "gru"} <= registry.modules().keys()
    assert registry.plugin_files() == [path]


def test_loading_a_file_again_replaces_it_even_within_one_second(write):
    load_plugin(path := write("mine.py", "aaa"))
    load_plugin(write("mine.py", "bbb"))
    assert registry.modules().keys() & {"aaa", "bbb"} == {"bbb"}
    assert registry.plugin_files() == [path]


@pytest.mark.parametrize(
    ("encoding", "newline", "first"),
    [("utf-8-sig", "\r\n", "\n"), ("cp1252", "\r\n", "# coding: cp1252\n")],
)
def test_files_load_as_windows_saves_them(write, encoding, newline, first):
    path = write("my logic.v2.py", "gödel-2", first)
    path.write_text(path.read_text("utf-8"), encoding, newline=newline)
    load_plugin(path)
    assert "gödel-2" in registry.modules()


def test_a_file_named_like_a_library_does_not_hide_it(write):
    load_plugin(write("json.py", "mine", "import json\nassert json.loads('1') == 1\n"))
    assert "mine" in registry.modules()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("\nimport no_such_library\n", "ModuleNotFoundError at line 2: No module named"),
        ("import json\n\njson.loads('')\n", "JSONDecodeError at line 3"),
        ("def f(:\n", "(broken.py, line 1)"),
        ("raise SystemExit(3)\n", "SystemExit"),
        ("def nesybench_modules(): ...\n", "no function is marked with @hookimpl"),
        (
            "import nesybench\n@nesybench.hookimpl\ndef nesybench_module(): ...\n",
            "did you mean 'nesybench_modules'",
        ),
        (
            "import nesybench\n@nesybench.hookimpl\ndef nesybench_modules(spec): ...\n",
            "'spec'",
        ),
    ],
)
def test_a_broken_file_is_named_and_skipped(write, caplog, code, cause):
    broken, sound = write("broken.py", "earlier"), write("sound.py", "sound")
    load_plugin(broken)
    for path in (write("broken.py", code=code), sound):
        load_plugin(path)
    assert registry.modules().keys() & {"earlier", "sound"} == {"sound"}
    assert registry.plugin_files() == [sound]
    (message,) = caplog.messages
    assert str(broken) in message
    assert cause in message


def test_a_broken_installed_plugin_is_named_and_the_rest_load(write, monkeypatch, caplog):
    write("a_broken.py", code="1 / 0\n")
    path = write("b_sound.py", "sound")
    write("two-1.dist-info/METADATA", code="Name: two\nVersion: 1\n")
    write("two-1.dist-info/entry_points.txt", code="[nesybench]\na = a_broken\nb = b_sound\n")
    monkeypatch.syspath_prepend(path.parent)
    plugins._load_installed.cache_clear()
    assert {"sound", "nesya"} <= registry.modules().keys()
    assert caplog.messages == [
        "skipped plugin a (a_broken): ZeroDivisionError at line 1: division by zero"
    ]
    load_plugin(path)  # the same file by both routes is one plugin
    assert "sound" in registry.modules()


@pytest.mark.parametrize("name", ["", "two words", "a,b", "yager(2)", "supervised", 3])
def test_a_name_that_no_command_could_choose_is_skipped_with_one_warning(write, caplog, name):
    load_plugin(path := write("mine.py", name))
    assert name not in registry.modules()
    assert "nesya" in registry.modules()
    (message,) = caplog.messages
    assert str(path) in message


def test_a_duplicate_name_is_an_error_that_names_both_sources(write):
    load_plugin(path := write("mine.py", "gru"))
    with pytest.raises(InputError, match="module 'gru' comes from both") as error:
        registry.modules()
    assert str(path) in str(error.value)
    assert "gru.py" in str(error.value)


def test_the_command_line_refuses_a_missing_file_and_goes_past_a_broken_one(write, capsys):
    broken, sound = write("broken.py", code="1 / 0"), write("sound.py", "sound-logic")
    assert main(["list", "--plugin", str(broken), "--plugin", str(sound)]) == 0
    assert "sound-logic" in capsys.readouterr().out
    assert main(["list", "--plugin", str(broken.with_name("absent.py"))]) == 2
    assert "plugin file not found" in capsys.readouterr().err


def test_a_plugin_never_runs_on_another_plugins_helpers(write, caplog):
    for folder in ("first", "second", "third"):
        write(f"{folder}/helpers.py")
    registry.load_plugin(write("first/a.py", "a", "import helpers"))
    registry.load_plugin(write("first/b.py", "b", "import helpers"))
    registry.load_plugin(write("second/c.py", "c", "from helpers import *"))
    registry.load_plugin(write("third/d.py", "d"))
    assert set("abcd") & set(registry.modules()) == set("abd")
    assert "second/helpers.py is hidden by another plugin's" in caplog.text
    assert "first/helpers.py" in caplog.text
