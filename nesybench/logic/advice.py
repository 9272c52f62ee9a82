"""What to write in place of other tools' notation, and of operators that lack their spaces."""

import re

_REACH = 40
_NOTATIONS = {
    r"X\s*\[!\]": "X is the strong next, and WX the weak one",
    r"\[\s*\]|□|\b(?i:always|globally)\b": "write G for always",
    r"<>|[◇◊♢]|\b(?i:eventually|finally)\b": "write F for eventually",
    r"\b[FGUX]\s*[\[{_<]=?\s*\d": "operators take no bounds; spell the instants out with X",
    r"\b(?i:next)\b": "write X for next",
    r"\b(?i:until)\b": "write U for until",
    r"\sV\s": "write R for release",
    r"~>": "write G(a -> F b) for a leads to b",
    r"\|=>": "write a -> X b for an implication one instant later",
    r"<=>|↔": "write <-> for equivalence",
    r"=>|→|\b(?i:implies)\b": "write -> for implication",
    r"&&|/\\|\N{LOGICAL AND}|\b(?i:and)\b": "write & for and",
    r"\|\||\\/|\N{LOGICAL OR}|\b(?i:or)\b": "write | for or",
    r"[~¬]|\b(?i:not)\b": "write ! for not",
    r"\b(?!WX\b)[FGWX]{2,}\s+[\w!]": "put a space between operators, as in G F a",
    r"\b[YOH]\s+[\w!]|[\w)]\s+S\s": "there are no past operators",
}


def notation_advice(text: str, place: int) -> str:
    """A line about the foreign notation at `place`, or just before it; or nothing."""
    near = [
        (match.start(), advice)
        for pattern, advice in _NOTATIONS.items()
        for match in re.compile(pattern).finditer(text, max(0, place - _REACH), place + _REACH)
        if match.start() <= place and not text[match.end() : place].strip()
    ]
    return f"\n{min(near, key=lambda found: found[0])[1]}" if near else ""


def spaced(name: str, atoms: set[str]) -> str | None:
    """`GFa` as `G F a`, if it is operators and then one of the atoms."""
    if run := re.match(r"(?:WX|[FGX])+", name):
        for cut in range(1, run.end() + 1):
            if name[cut:] in atoms:
                return " ".join([*re.findall(r"WX|.", name[:cut]), name[cut:]])
    return None
