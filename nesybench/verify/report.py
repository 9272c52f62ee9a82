"""What `nesybench verify` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nesybench.text import counted
from nesybench.verify.claims import Check, Claim, Outcome

_MOST_LINES = 50
_SECTIONS: dict[Outcome, str] = {
    "close": "Reproduced within the tolerance ({tolerance}):",
    "apart": "Not reproduced within the tolerance ({tolerance}).\n"
    "Other arithmetic or dropout masks can tip a run into or out of a collapse, so this alone\n"
    "proves no edit. A replay on the row's own machine settles it:",
    "failed": "Failed:",
}


def has_faults(claim: Claim) -> bool:
    return any(outcome in ("failed", "apart") for outcome, _ in claim.findings.values())


def report(claims: Sequence[Claim], notes: list[str], tolerance: str) -> Iterator[str]:
    files = len({claim.row["source"] for claim in claims})
    yield f"{counted(len(claims), 'row')} in {counted(files, 'file')}, in a valid format."
    if idle := sum(not claim.finished for claim in claims):
        yield f"{counted(idle, 'row')} of failed or unsupported runs: no data or replay to check."
    yield f"\n{'check':<12}{'passed':>8}{'failed':>8}{'not checked':>13}"
    for check in Check:
        n = Counter(claim.outcome(check) for claim in claims)
        passed, failed = n["passed"] + n["close"], n["failed"] + n["apart"]
        yield f"{check:<12}{passed:>8,}{failed:>8,}{n['skipped']:>13,}"

    findings = [
        (claim, check, *claim.findings[check])
        for claim in claims
        for check in Check
        if check in claim.findings
    ]
    skipped = Counter((check, text) for _, check, outcome, text in findings if outcome == "skipped")
    reasons = sorted(skipped.items(), key=lambda item: list(Check).index(item[0][0]))
    yield from _section(
        "Not checked:", [f"{check}, {counted(n, 'row')}: {text}" for (check, text), n in reasons]
    )
    yield from _section("Notes:", notes)
    for wanted, title in _SECTIONS.items():
        yield from _section(
            title.format(tolerance=tolerance),
            [
                f"{claim.place}: {claim}: {check}: {text}"
                for claim, check, outcome, text in findings
                if outcome == wanted
            ],
        )
    yield f"\n{_verdict(claims)}"


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}"
    for line in lines[:_MOST_LINES]:
        # The cells are a stranger's text, and must not move the cursor or start a line.
        yield "  " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
    if len(lines) > _MOST_LINES:
        yield f"  and {len(lines) - _MOST_LINES:,} more"


def _verdict(claims: Sequence[Claim]) -> str:
    sound = Counter(claim.outcome(Check.REPLAY) for claim in claims if not has_faults(claim))
    faulty = len(claims) - sound.total()
    parts = [f"{counted(faulty, 'row')} did not pass." if faulty else "No fault found."]
    if sound["passed"]:
        parts.append(f"{counted(sound['passed'], 'row')} verified by an exact replay.")
    if sound["close"]:
        parts.append(f"{counted(sound['close'], 'row')} reproduced within the tolerance.")
    if sound["skipped"]:
        parts.append(f"{counted(sound['skipped'], 'row')} not replayed, so still unconfirmed.")
    return " ".join(parts)
