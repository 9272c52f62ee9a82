"""Specifications, and the crisp semantics that labels the data."""

import itertools
import re
from random import Random

import numpy as np
import pytest

from nesybench import InputError, Spec
from nesybench.logic import TEMPLATES, random_formula, satisfies
from support.semantics import godel


def test_atoms_are_in_order_of_first_use_unless_given():
    assert Spec("G(req -> F ack) & req").atoms == ("req", "ack")
    assert Spec("F b", atoms=["a", "b"]).atoms == ("a", "b")
    assert Spec("F x1", groups=[["x0", "x1"]]).atoms == ("x1", "x0")


def test_equal_specs_are_one_key():
    assert len({Spec("F(a)"), Spec("F a", ["a"]), Spec("F a", ["a", "b"])}) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"atoms": ["alarms"]}, "unknown atom 'alarm'; did you mean 'alarms'"),
        ({"atoms": ["alarm", "alarm"]}, "atom 'alarm' is given twice"),
        ({"atoms": "alarm"}, "atoms must be a list of atom names"),
        ({"atoms": ["alarm"], "groups": [["alarm", "quiet"]]}, "unknown atom 'quiet'"),
        ({"groups": [["alarm"]]}, r"group \['alarm'\] needs at least two atoms"),
        ({"groups": [["alarm", "b"], ["b", "c"]]}, "atom 'b' appears twice in the groups"),
        ({"groups": ["alarm", "b"]}, "a group must be a list of atom names"),
        ({"formula": None}, "a spec needs a formula"),
        ({"relations": "before(a, b)"}, "not both"),
    ],
)
def test_a_bad_spec_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Spec(**{"formula": "F alarm"} | arguments)


def test_truth_equals_the_textbook_definition_in_ragged_batches():
    rng, generator = Random(0), np.random.default_rng(0)
    found = []
    for _ in range(200):
        formula = random_formula(rng, "abc", rng.randint(1, 14))
        traces, lengths = generator.random((12, 6, 3)) < 0.5, generator.integers(1, 7, 12)
        labels = satisfies(formula, "abc", traces, lengths).tolist()
        pairs = zip(traces, lengths, strict=True)
        assert labels == [godel(formula, "abc", trace[:n]) for trace, n in pairs], formula
        found += labels
    assert 0.3 < np.mean(found) < 0.7


# The templates as regular expressions, over words that have one event at each instant.
LANGUAGES = {
    "init": "a.*",
    "existence2": ".*a.*a.*",
    "absence2": "[^a]*a?[^a]*",
    "exactly2": "[^a]*a[^a]*a[^a]*",
    "responded_existence": "[^a]*|.*b.*",
    "co_existence": "c*|.*a.*b.*|.*b.*a.*",
    "response": "(.*b)?[^a]*",
    "precedence": "c*(a.*)?",
    "succession": "c*(a.*bc*)?",
    "alternate_response": "([^a]|ac*b)*",
    "alternate_precedence": "([^b]|ac*b)*",
    "alternate_succession": "(c|ac*b)*",
    "chain_response": "([^a]|ab)*",
    "chain_precedence": "b?([^b]|ab)*",
    "chain_succession": "b?(c|ab)*",
    "not_co_existence": "[^a]*|[^b]*",
    "not_succession": "[^a]*[^b]*",
    "not_chain_succession": "(?!.*ab).*",
    "choice": ".*[ab].*",
    "exclusive_choice": "[^b]*a[^b]*|[^a]*b[^a]*",
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_accepts_its_regular_language(name):
    parameters = "a" if name in ("init", "existence2", "absence2", "exactly2") else "ab"
    spec = Spec(TEMPLATES[name](*parameters), ["a", "b"])
    for length in range(1, 6):
        words = list(itertools.product("abc", repeat=length))
        traces = np.array(words)[..., None] == np.array(["a", "b"])
        expected = [bool(re.fullmatch(LANGUAGES[name], "".join(word))) for word in words]
        assert spec.satisfied(traces).tolist() == expected


@pytest.mark.parametrize(
    ("shape", "lengths", "message"),
    [((2, 3), None, "shape"), ((2, 3, 1), [0, 3], "from 1 to 3"), ((2, 3, 1), [3, 4], "1 to 3")],
)
def test_bad_traces_are_refused(shape, lengths, message):
    with pytest.raises(InputError, match=message):
        Spec("F a").satisfied(np.zeros(shape), lengths)


@pytest.mark.parametrize(("typed", "meant"), [("Xred", "X red"), ("GWXGo", "G WX Go")])
def test_an_operator_without_its_space_is_not_taken_for_a_misspelt_atom(typed, meant):
    with pytest.raises(InputError, match=f"did you mean '{meant}'"):
        Spec(f"F {typed}", ["red", "Go"])
