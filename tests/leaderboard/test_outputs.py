import os
import re
import shutil
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.colors import to_rgb

from nesybench.cli import main
from nesybench.errors import InputError
from nesybench.leaderboard import drawing, make_boards
from nesybench.leaderboard.curves import mean_curve, read_curves
from nesybench.leaderboard.figures import draw_plots
from nesybench.leaderboard.latex import latex
from nesybench.results import read_results
from nesybench.tables import read_table
from support.results import AWKWARD_NAMES, FORMAT_1, around, records, runs, save

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and Poppler"
)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def compiled(source, folder):
    """The text of the PDF that this LaTeX gives."""
    (folder / "tables.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return subprocess.check_output(["pdftotext", "-raw", "tables.pdf", "-"], cwd=folder, text=True)


def test_every_figure_comes_as_svg_and_pdf(site):
    figures = contents(site / "figures")
    names = [
        *(f"formula-complexity_{kind}" for kind in ("classes", "curves")),
        *("formula-complexity_accuracy-time", "a-b-c_accuracy-time", "a-b-c_length"),
    ]
    assert set(figures) == {f"{name}.{kind}" for name in names for kind in ("svg", "pdf")}
    for name in names:
        assert figures[f"{name}.pdf"].startswith(b"%PDF")
        texts = set(ElementTree.fromstring(figures[f"{name}.svg"]).itertext())
        assert {text.removesuffix(" (numba)") for text in texts} >= set(AWKWARD_NAMES)


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """For some rows, each plot's caption and the first line of each of its panels."""
    monkeypatch.setattr(drawing, "render", lambda figure: (figure, None))

    def draw(rows):
        plots = draw_plots(make_boards(read_results(save(tmp_path, rows))), {})["demo"]
        lines = {plot.name: [ax.lines[0].get_xydata() for ax in plot.svg.axes] for plot in plots}
        return {plot.name: plot.caption for plot in plots}, lines

    return draw


def test_figures_plot_the_means_and_one_rigs_times(drawn):
    rows = []
    for setting, shift in (("p", 0.05), ("q", -0.05)):
        rows += runs("a", around(0.9 + shift), task=f"{setting}-c2", logic_seconds_per_epoch=0.002)
        rows += runs("a", around(0.7 + shift), task=f"{setting}-c8", logic_seconds_per_epoch=0.008)
    rows += runs("a", around(0.75), task="p-c8", logic_seconds_per_epoch=5.0, hardware="Server")
    _, lines = drawn(rows)
    by_setting = [[[2, 95], [8, 75]], [[2, 85], [8, 65]]]
    np.testing.assert_allclose(lines["demo_classes-by-setting"], by_setting)
    np.testing.assert_allclose(lines["demo_classes"], [[[2, 90], [8, 70]], [[2, 2], [8, 8]]])
    np.testing.assert_allclose(lines["demo_accuracy-time"], [[[4, 80]]])


def test_series_run_on_different_hardware_get_a_figure_each(drawn):
    rows = []
    for setting, hardware, seconds in (("digits", "Laptop", 0.1), ("mnist", "Server", 0.001)):
        for length in (20, 50):
            columns = {"hardware": hardware, "logic_seconds_per_epoch": seconds * length}
            rows += runs("a", [0.9], task=f"{setting}-len{length}", **columns)
    captions, lines = drawn(rows)
    assert "Laptop" in captions["demo_length"]
    assert "Server" in captions["demo_length-2"]
    np.testing.assert_allclose(lines["demo_length"][1], [[20, 2000], [50, 5000]])
    np.testing.assert_allclose(lines["demo_length-2"][1], [[20, 20], [50, 50]])


def test_a_compacted_svg_keeps_its_styles_and_its_text():
    name = 'a L b 1.23456 style="x" </style>'
    with drawing.house_style():
        figure, _ = drawing.panels(1, 1, {name: drawing.module_style(0)})
        svg = ElementTree.fromstring(drawing.render(figure)[0])
    assert name in svg.itertext()
    rules = dict(re.findall(r"\.(s\d+)\{(.*?)\}", svg.findtext(".//{*}style")))
    assert {node.get("class") for node in svg.iter()} - {None} == rules.keys()
    assert any(drawing.COLOURS[0].lower() in rule for rule in rules.values())


def test_a_stored_learning_curve_ends_at_the_mean_accuracy():
    curves = read_curves([FORMAT_1 / "results.csv"])
    [board] = make_boards(read_results(FORMAT_1))
    for entry in board.entries:
        curve = mean_curve(curves, entry, "image_accuracy")
        assert (len(curve), curve[-1]) == (30, pytest.approx(entry.mean("image_accuracy")))


def test_a_journal_may_be_cut_short_but_not_be_something_else(tmp_path):
    journal = (FORMAT_1 / "runs.jsonl").read_bytes()
    (tmp_path / "runs.jsonl").write_bytes(journal[:-50])
    assert len(read_curves([tmp_path / "results.csv"])) == 11
    (tmp_path / "runs.jsonl").write_bytes(journal + b"[1]\n")
    with pytest.raises(InputError, match="line 13 is not a stored run"):
        read_curves([tmp_path / "results.csv"])


def test_styles_differ_without_colour_and_colours_differ_without_red_or_green():
    styles = [drawing.module_style(at) for at in range(21)]
    assert len({style["marker"] for style in styles[:14]}) == 14  # a scatter plot has no dashes
    assert len({(style["marker"], style["linestyle"]) for style in styles}) == 21
    # Red and green cones merged into one: what is left is a yellow and a blue channel.
    seen = np.array([to_rgb(colour) for colour in drawing.COLOURS]) ** 2.2
    for red in (0.11, 0.29):  # protanopia, deuteranopia
        merged = (seen @ [[red, 0], [1 - red, 0], [0, 1]]) ** (1 / 2.2)
        assert min(np.linalg.norm(a - b) for a, b in combinations(merged, 2)) > 0.1


def test_names_stay_text_in_the_sheets(site):
    for sheet in ("leaderboard.csv", "overall.csv", "comparisons.csv", "timings.csv"):
        assert set(read_table(site / sheet, ["module"]).module) == {"nesya", *AWKWARD_NAMES}
        cells = {cell for record in records((site / sheet).read_text()) for cell in record.values()}
        assert not any(cell.startswith("=") for cell in cells)


def test_markdown_renders_names_as_text_and_marks_winners_and_shortcuts(site):
    source = (site / "leaderboard.md").read_text(encoding="utf-8")
    html = MarkdownIt().enable("table").render(source)
    page = ElementTree.fromstring(f"<body>{html}</body>")
    assert [heading.text for heading in page.iter("h2")] == [
        "formula-complexity",
        "a <b> & $c$",
        "How to read this page",
    ]
    assert all((site / image.get("src")).is_file() for image in page.iter("img"))
    tables = [[list(row) for row in table.iter("tr")] for table in page.iter("table")]
    for headings, *rows in tables:
        assert [row[1].text for row in rows] == ["nesya", *AWKWARD_NAMES]
        assert "Sequence accuracy,Majority" in ",".join(cell.text for cell in headings)
    headings, *rows = tables[1]
    nesya, na = (dict(zip([h.text for h in headings], row, strict=True)) for row in rows[:2])
    assert nesya["Image accuracy"].findtext("strong") == "95.0"
    assert na["Sequence accuracy"].findtext("strong") == "97.0"
    assert (nesya["Up to permutation"].text, nesya["Paper: image"].text) == ("98.7", "99.9")
    assert "A reasoning shortcut caps image accuracy (0 <-> 1)." in "".join(page.itertext())


def test_latex_marks_significance_on_both_accuracies(site):
    source = (site / "leaderboard.tex").read_text(encoding="utf-8")
    assert r"nesya & \textbf{95.0} & \textbf{95.0} & 70.0 & 70.0 \\" in source
    assert r"NA & 85.0 & 85.0 & \textbf{97.0} & \textbf{97.0} \\" in source
    assert re.search(r"^c4-len20 & \\textbf\{95\.0\} & .* 60\.0 & 4\.00 &", source, re.MULTILINE)
    assert r"mnist-set1-c2$^\diamond$" in source
    assert r"\quad up to permutation & 98.7" in source
    assert r"\quad\textit{paper} & \textit{97.4}" in source


@needs_latex
def test_latex_compiles_and_prints_the_names(site, tmp_path):
    text = compiled((site / "leaderboard.tex").read_text(encoding="utf-8"), tmp_path)
    for name in AWKWARD_NAMES[:4]:
        assert name in text.replace(" ", "")


@needs_latex
def test_latex_compiles_with_many_tables_and_any_character(tmp_path):
    names = ["[1]", "*", "模型 😀", r"\input{x}", "Gödel Łukasiewicz", '~^"`', "a\tb--c"]
    names += [f"m{at}" for at in range(90)]
    rows = [row for name in names for row in runs(name, [0.5], task="[t]", suite="100% {")]
    text = compiled(latex(make_boards(read_results(save(tmp_path, rows)))), tmp_path)
    assert all(name in text for name in ("m89", r"\input{x}", "(U+6A21)", "[1]"))


def test_rebuilding_elsewhere_gives_the_same_bytes(published, site, tmp_path):
    """Another process, path, hash seed, locale and matplotlibrc, over the last build."""
    shutil.copytree(published, tmp_path / "leaderboard")
    (tmp_path / "leaderboard/site/index.html").unlink()
    (tmp_path / "matplotlibrc").write_text("axes.facecolor: red\n")
    command = ["nesybench", "leaderboard", "leaderboard", "--out", "leaderboard/site"]
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    printed = subprocess.check_output(
        [sys.executable, "-m", *command],
        cwd=tmp_path,
        env=os.environ | ascii_only | {"PYTHONHASHSEED": "7", "COLUMNS": "120"},
        text=True,
    )
    rebuilt = contents(tmp_path / "leaderboard/site")
    assert [name for name, content in contents(site).items() if rebuilt[name] != content] == []
    assert all(name in printed for name in AWKWARD_NAMES)


def test_a_rebuild_removes_its_own_old_figures_only(site, tmp_path):
    out = shutil.copytree(site, tmp_path / "site")
    (out / "figures/my_own.svg").write_text("<svg/>")
    results = save(tmp_path / "in", runs("a", [None]) + runs("b", [None], status="unsupported"))
    assert main(["leaderboard", str(results), "--out", str(out)]) == 0
    assert list(contents(out / "figures")) == ["my_own.svg"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([], "hold no rows"), (runs("a", [0.9]) + runs("a", [0.8]), "claim the same run")],
)
def test_bad_input_exits_with_2_and_writes_nothing(tmp_path, capsys, rows, cause):
    assert main(["leaderboard", str(save(tmp_path, rows)), "--out", str(tmp_path / "site")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize("out", [".", "overall.csv"])
def test_an_input_is_never_overwritten(tmp_path, out):
    results = save(tmp_path, runs("a", [None])).rename(tmp_path / "overall.csv")
    before = contents(tmp_path)
    assert main(["leaderboard", str(results), "--out", str(tmp_path / out)]) == 2
    assert contents(tmp_path) == before


def test_modules_and_tasks_can_be_chosen(tmp_path, capsys):
    names = ("mine(p=1,q=2)", "mine(p=3)", "nesya", "gru")
    rows = [row for name in names for task in "ab" for row in runs(name, [0.5], task=task)]
    command = ["leaderboard", str(save(tmp_path, rows)), "--out", str(tmp_path / "site")]
    for chosen, kept in (("mine,nes*", names[:3]), ("mine(p=1,q=2)", names[:1])):
        assert main([*command, "--modules", chosen, "--tasks", "b"]) == 0
        found = records((tmp_path / "site/leaderboard.csv").read_text())
        assert {(row["module"], row["task"]) for row in found} == {(name, "b") for name in kept}
    assert main([*command, "--modules", "nesyaa"]) == 2
    assert "did you mean 'nesya'" in capsys.readouterr().err


def test_a_caption_explains_only_the_marks_in_its_table(tmp_path):
    source = latex(make_boards(read_results(save(tmp_path, runs("a", [0.5])))))
    assert "too few seeds to rank" in source
    assert not any(text in source for text in ("shortcut", "unsupported", "Bold"))


def test_a_figure_names_the_modules_that_were_timed_elsewhere(drawn):
    captions, _ = drawn(runs("a", [0.9]) + runs("b", [0.8]) + runs("mine", [0.7], jobs=2))
    assert captions["demo_accuracy-time"].endswith("under these conditions: mine.")
