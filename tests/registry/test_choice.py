import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nesybench import InputError, Spec, create_module, load_plugin
from nesybench.registry import ModuleChoice, split_modules

SPEC = Spec("F a")
VALUES = st.one_of(
    st.integers(), st.floats(min_value=-1e9), st.booleans(), st.none(), st.text(max_size=8)
)


def test_each_choice_has_one_spelling():
    spellings = ["m(p=2,mode='fast',on=True)", ' m ( on = true, mode="fast", p=2, ) ']
    spellings.append("m(mode=fast,p=2,on=TRUE)")
    assert {str(ModuleChoice.parse(text)) for text in spellings} == {"m(mode='fast',on=True,p=2)"}
    assert str(ModuleChoice.parse("m()")) == "m"


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.sampled_from("pqr"), VALUES | st.tuples(VALUES)), max_size=3))
def test_a_list_of_choices_reads_back_as_it_was_written(options):
    choices = [ModuleChoice("my-logic", chosen) for chosen in options]
    parts = split_modules(", ".join(map(str, choices)))
    assert list(map(ModuleChoice.parse, parts)) == choices


@pytest.mark.parametrize(
    "text",
    ["m(2)", "m(p=)", "m(p=2", "m(p=1,p=2)", "m(**p)", "m(p=2)(q=1)", "m(p=1+1)", "m(p=print(1))"],
)
def test_unreadable_options_are_refused_and_never_run(text, capsys):
    with pytest.raises(InputError, match="can't read the options"):
        ModuleChoice.parse(text)
    assert capsys.readouterr().out == ""


def test_options_reach_the_module(write):
    load_plugin(write("mine.py", "mine"))
    module = create_module("mine(scale=0.5, mode=slow)", SPEC, mode="fast")
    assert module.mode == "fast"
    assert module(torch.ones(1, 2, 1)).item() == 0.5
    with pytest.raises(InputError, match=r"bad options for module 'mine'.*'scael'"):
        create_module("mine(scael=2)", SPEC)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'diffltlf-product'"):
        create_module("DiffLTLf_product", SPEC)
    with pytest.raises(InputError, match="did you mean 'numba'"):
        create_module("t-ilr", SPEC, backend="nunba")


def test_the_back_end_asked_for_is_the_one_that_runs():
    module = create_module("t-ilr", SPEC, backend="torch")
    module(torch.rand(2, 3, 1))
    assert module.backend == "torch"
