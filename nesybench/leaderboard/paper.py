"""The published figures, to be shown beside ours and never ranked.

paper_results.csv holds Tables 5 to 8 of Andreoni et al., "Time to Reason: Scalable Neurosymbolic
Learning for LTLf via Fuzzy Semantics" (arXiv 2608.16443), with accuracies as fractions.
"""

from functools import cache
from pathlib import Path

from nesybench.leaderboard.entries import IMAGE, LOGIC_TIME, SEQUENCE
from nesybench.leaderboard.rows import Edition
from nesybench.tables import read_table

PAPER_FILE = Path(__file__).with_name("paper_results.csv")
PAPER_METRICS = (IMAGE, SEQUENCE, LOGIC_TIME)

# The paper's main tables compare the first three.
PAPER_MODULES = (
    *("diffltlf-product", "fuzzya", "nesya", "diffltlf-godel", "diffltlf-lukasiewicz"),
    *("t-ilr", "fuzzya-original", "gru", "transformer"),
)

type Published = dict[str, dict[str, float]]
"""By module and metric."""


def published(edition: Edition, task: str) -> Published:
    """The paper's figures, if this is the task that the paper ran."""
    standard = not edition.settings and edition.version in (None, 1)
    return _tables().get((edition.suite, task), {}) if standard else {}


def paper_note(suite: str) -> str:
    note = (
        "Figures marked 'paper' are from Andreoni et al. (arXiv 2608.16443, Tables 5 to 8). "
        "They are never ranked, and their times come from an RTX A6000."
    )
    if suite == "formula-complexity":
        note += (
            " Its ten runs share one data set, where each of our seeds draws its own, and its "
            "Fashion-MNIST tasks probably use other classes."
        )
    if suite == "sequence-length":
        note += " The paper gives only the shape of these formulas; ours are a reconstruction."
    return note


@cache
def _tables() -> dict[tuple[str, str], Published]:
    tables: dict[tuple[str, str], Published] = {}

    for row in read_table(PAPER_FILE, PAPER_METRICS).to_dict("records"):
        figures = {metric: float(row[metric]) for metric in PAPER_METRICS}
        tables.setdefault((row["suite"], row["task"]), {})[row["module"]] = figures
    return tables
