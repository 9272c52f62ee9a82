"""The DECLARE templates, as text over the parameters `a` and `b`."""

_TWICE = "F(a & X F a)"

DEFINITIONS = {
    "init": "a",
    "existence2": _TWICE,
    "absence2": f"!{_TWICE}",
    "exactly2": f"{_TWICE} & !F(a & X {_TWICE})",
    "responded_existence": "F a -> F b",
    "co_existence": "F a <-> F b",
    "response": "G(a -> F b)",
    "precedence": "(!b U a) | G !b",
    "succession": "response(a, b) & precedence(a, b)",
    "alternate_response": "G(a -> X(!a U b))",
    "alternate_precedence": "precedence(a, b) & G(b -> WX precedence(a, b))",
    "alternate_succession": "alternate_response(a, b) & alternate_precedence(a, b)",
    "chain_response": "G(a -> X b)",
    "chain_precedence": "G(X b -> a)",
    "chain_succession": "G(a <-> X b)",
    "not_co_existence": "!(F a & F b)",
    "not_succession": "G(a -> !F b)",
    "not_chain_succession": "G(a -> !X b)",
    "choice": "F a | F b",
    "exclusive_choice": "(F a | F b) & !(F a & F b)",
}
