"""What to write in place of other tools' notation, and of operators that lack their spaces."""

import re

# The first pattern that occurs anywhere in the text gives the advice.
_NOTATIONS = {
    r"X\s*\[!\]": "X is the strong next, and WX the weak one",
    r"\[\s*\]|□": "write G for always",
    r"<>|[◇◊♢]": "write F for eventually",
    r"\b[FGUX]\s*[\[{_<]=?\s*\d": "operators take no bounds; spell them out, as in a | X a | X X a",
    r"<=>|↔": "write <-> for equivalence",
    r"=>|→|\b(?i:implies)\b": "write -> for implication",
    r"&&|/\\|\N{LOGICAL AND}|\b(?i:and)\b": "write & for and",
    r"\|\||\\/|\N{LOGICAL OR}|\b(?i:or)\b": "write | for or",
    r"[~¬]|\b(?i:not)\b": "write ! for not",
    r"\b(?!WX\b)[FGWX]{2,}\s+[\w!]": "put a space between operators, as in G F a",
    r"\b[YOH]\s+[\w!]|[\w)]\s+S\s": "there are no past operators",
}


def notation_advice(text: str) -> str:
    """A line to add to a syntax error, or nothing."""
    found = (advice for pattern, advice in _NOTATIONS.items() if re.search(pattern, text))
    return next((f"\n{advice}" for advice in found), "")


def spaced(name: str, atoms: set[str]) -> str | None:
    """`GFa` as `G F a`, if it is operators and then one of the atoms."""
    if run := re.match(r"(?:WX|[FGX])+", name):
        for cut in range(1, run.end() + 1):
            if name[cut:] in atoms:
                return " ".join([*re.findall(r"WX|.", name[:cut]), name[cut:]])
    return None
