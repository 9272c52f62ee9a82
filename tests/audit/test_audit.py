"""The audit against brute force: every mapping, tried on every trace."""

import itertools
import math
import pickle
import random

import numpy as np
import pytest

from nesybench import Spec
from nesybench.audit import audit_task, shortcuts_of
from nesybench.audit.encoding import Traces
from nesybench.audit.problem import Problem
from nesybench.audit.search import Search
from nesybench.audit.shortcuts import find_shortcuts
from nesybench.audit.solver import Budget, OutOfBudget
from nesybench.cli import main
from nesybench.logic import random_formula, satisfies
from nesybench.tasks import Stream, Task, atom_traces, load_suite


def stream(name, classes, images="digits", output="softmax", weights=None):
    even = (0.5 if output == "sigmoid" else 1 / classes,) * classes
    return Stream(
        name, images, tuple(f"{name}{k}" for k in range(classes)), weights or even, output
    )


def task_of(formula, streams, length=(1, 3), **definitions):
    groups = {s.name: s.atoms for s in streams if s.output == "softmax"}
    spec = Spec(formula, [atom for s in streams for atom in s.atoms], groups, **definitions)
    return Task(suite="s", suite_version=1, name="t", spec=spec, streams=streams, length=length)


def all_traces(task):
    """(N, length, streams) for each length."""
    letters = list(itertools.product(*(range(s.symbols) for s in task.streams)))
    for length in range(task.length[0], task.length[1] + 1):
        traces = np.array(list(itertools.product(letters, repeat=length)), np.int32)
        if relations := task.spec.relations:
            facts = atom_traces(task.streams, traces)
            traces = traces[satisfies(relations.occurrence(), task.spec.atoms, facts)]
        yield traces


def networks(streams):
    """Every way for one network to answer on each image, as a map of symbols for each stream."""
    widths = sorted({s.symbols for s in streams})
    if streams[0].output == "sigmoid":
        answers = [[mask % width for width in widths] for mask in range(widths[-1])]
    else:  # any order of the logits, of which a stream reads the first few
        orders = itertools.permutations(range(widths[-1]))
        answers = {tuple(np.argmax(order[:width]) for width in widths) for order in orders}
    return {
        tuple(
            (s.name, tuple(int(answer[widths.index(s.symbols)]) for answer in chosen[: s.symbols]))
            for s in streams
        )
        for chosen in itertools.product(answers, repeat=widths[-1])
    }


def brute_force(task):
    """The mappings that keep every label, the identity included, each as one map per stream."""
    sets = {s.images for s in task.streams}
    choices = [networks([s for s in task.streams if s.images == images]) for images in sets]
    batches = [(t, task.spec.satisfied(atom_traces(task.streams, t))) for t in all_traces(task)]
    kept = set()
    for parts in itertools.product(*choices):
        maps = tuple(dict(sum(parts, ()))[s.name] for s in task.streams)
        if all(
            np.array_equal(labels, task.spec.satisfied(atom_traces(task.streams, seen)))
            for traces, labels in batches
            for seen in [np.stack([np.take(m, traces[..., k]) for k, m in enumerate(maps)], -1)]
        ):
            kept.add(maps)
    return kept, batches


LAYOUTS = {
    "one stream": ((stream("x", 4),), {}),
    "shared network": ((stream("x", 3), stream("y", 3, weights=(0.7, 0.2, 0.1))), {}),
    "two networks": ((stream("x", 3), stream("y", 2, "fmnist")), {}),
    "fewer classes": ((stream("x", 3), stream("y", 2)), {}),
    "predicates": ((stream("x", 3), stream("y", 3)), {"p": "x < y", "q": "x + y == 2"}),
    "facts": ((stream("x", 2, "glyphs", "sigmoid", (0.3, 0.5)),), {}),
    "fewer facts": ((stream("x", 2, output="sigmoid"), stream("y", 1, output="sigmoid")), {}),
}


def compare(task):
    kept, batches = brute_force(task)
    problem = Problem.of(task)
    found = [problem.identity, *Search(Traces(problem, Budget())).find_all()]
    assert sorted(tuple(m[r] for r in problem.reading_of) for m in found) == sorted(kept)

    audit = audit_task(task, limit=1000)
    assert audit.complete
    assert len(audit.mappings) == len(kept) - 1
    assert audit.can_be_true == any(labels.any() for _, labels in batches)
    assert audit.can_be_false == any(not labels.all() for _, labels in batches)
    assert str(shortcuts_of(task)) in (audit.mappings or ["none"])
    return kept, batches, audit


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_tasks_match_brute_force(layout, seed):
    streams, predicates = LAYOUTS[layout]
    rng = random.Random(seed)
    atoms = [*predicates, "x0"] if predicates else [atom for s in streams for atom in s.atoms]
    formula = random_formula(rng, atoms, rng.randint(3, 9))
    task = task_of(formula, streams, (rng.randint(1, 3), 3), predicates=predicates)
    kept, batches, audit = compare(task)

    def chance(traces):
        facts = atom_traces(streams, traces)
        weights = np.concatenate([s.weights for s in streams])
        absent = np.concatenate(
            [[1 - w * (s.output == "sigmoid") for w in s.weights] for s in streams]
        )
        return np.where(facts, weights, absent).prod((1, 2))

    share = np.mean([chance(traces)[labels].sum() for traces, labels in batches])
    assert float(audit.positives) == pytest.approx(share)

    counts = np.random.default_rng(seed)
    confusion = {s.name: counts.integers(0, 99, (s.classes, s.classes)) for s in streams}
    if streams[0].output == "sigmoid":
        assert audit.shortcuts.permuted_accuracy(confusion) is None
        return
    # A narrower stream's map must be the wider one's, or it would not be one permutation.
    permutations = [
        maps
        for maps in kept
        if all(len(set(m)) == len(m) for m in maps)
        and (layout != "fewer classes" or maps[0][:2] == maps[1])
    ]
    best = max(
        sum(
            confusion[s.name][range(s.classes), m].sum() for s, m in zip(streams, maps, strict=True)
        )
        for maps in permutations
    )
    assert audit.shortcuts.symmetries.count == len(permutations)
    total = sum(matrix.sum() for matrix in confusion.values())
    assert audit.shortcuts.permuted_accuracy(confusion) == pytest.approx(best / total)


@pytest.mark.parametrize("relations", ["before(x1, y1)", "equals(x1, y2)", "duration(x1) >= 2"])
def test_events_are_audited_on_the_traces_that_their_task_draws(relations):
    compare(task_of(None, (stream("x", 3), stream("y", 3)), (3, 3), relations=relations))


def test_the_answer_depends_on_the_lengths():
    formula, streams = "x0 | X X X x1", (stream("x", 3),)
    assert str(shortcuts_of(task_of(formula, streams, (1, 3)))) in ("1->2", "2->1")
    assert str(shortcuts_of(task_of(formula, streams, (1, 4)))) == "none"
    assert not audit_task(task_of("X X X x1", streams, (1, 3))).can_be_true


def test_a_large_group_is_scored_without_listing_it():
    task = task_of("F(x0 & X x1) | F(x2 & X x3)", (stream("x", 16),), (2, 6))
    shortcuts = pickle.loads(pickle.dumps(shortcuts_of(task)))
    assert shortcuts.symmetries.count == 2 * math.factorial(12)
    allowed, forbidden = [2, 3, 0, 1, *range(15, 3, -1)], [1, 0, *range(2, 16)]
    assert shortcuts.permuted_accuracy({"x": np.eye(16)[allowed].tolist()}) == 1
    assert shortcuts.permuted_accuracy({"x": np.eye(16)[forbidden].tolist()}) == 14 / 16
    assert shortcuts.permuted_accuracy({}) is None


def test_a_search_cut_short_never_says_none():
    problem = Problem.of(task_of("G(x0 -> F y1) & F(x2 | x3)", (stream("x", 4), stream("y", 4))))
    answers = []
    for work in range(0, 3000, 20):
        try:
            answers.append(str(find_shortcuts(Search(Traces(problem, Budget(work=work))))))
        except OutOfBudget:
            answers.append("unknown")
    assert answers[0] == "unknown"
    assert "->" in answers[-1]
    assert "none" not in answers


def test_a_task_too_large_to_search_is_unknown():
    task = task_of("F x0", (stream("x", 30, output="sigmoid"),))
    assert str(shortcuts_of(task)) == "unknown"
    assert shortcuts_of(task).permuted_accuracy({"x": [[1, 0, 0, 1]] * 30}) is None
    assert str(audit_task(task).shortcuts) == "unknown"


def test_the_labels_are_still_audited_where_the_mappings_are_too_many():
    audit = audit_task(task_of("F x0", (stream("x", 11, output="sigmoid"),), (1, 1)))
    assert (audit.can_be_true, audit.can_be_false, audit.shortcuts.exist) == (True, True, None)


def test_a_share_below_the_smallest_float_is_still_shown():
    task = task_of("G x0", (stream("x", 10),), (400, 400))
    assert str(audit_task(task, limit=1).positives) == "1.0e-400"


def test_the_papers_formulas_have_its_shares_and_no_shortcut():
    audits = [audit_task(task) for task in load_suite("formula-complexity").select("mnist-*")]
    published = [0.65, 0.17, 0.14, 0.22, 0.68, 0.13, 0.14, 0.14]
    for audit, sampled in zip(audits, published, strict=True):
        exact = float(audit.positives)  # within three standard errors of 1,000 sequences
        assert abs(sampled - exact) < 3 * math.sqrt(exact * (1 - exact) / 1000)
    # Response holds unless x0 comes after the last y1, which sums to 2/3 + 4^-T / 3.
    response = np.mean([2 / 3 + 4.0**-length / 3 for length in range(2, 11)])
    assert float(audits[0].positives) == pytest.approx(response)
    assert {str(audit.shortcuts) for audit in audits} == {"none"}


def test_sums_cannot_tell_digits_from_their_mirror_images():
    (task,) = load_suite("relational").select("digits-task5")
    assert audit_task(task).mappings == (", ".join(f"{d}->{9 - d}" for d in range(10)),)


def test_the_command(tmp_path, capsys):
    suite = tmp_path / "suite.toml"
    tasks = {"plain": "G(x0 -> F y1)", "mirror": "F x0 & F x1", "empty": "F(x0 & x1)"}
    suite.write_text(
        'name = "s"\nversion = 1\n[defaults]\nstreams = ["x", "y"]\nclasses = 2\n'
        + "".join(f'[[task]]\nname = "{n}"\nformula = "{f}"\n' for n, f in tasks.items())
    )

    def lines(*flags):
        assert main(["audit", str(suite), *flags]) == 0
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    assert lines("--limit", "2")[2:4] == [
        "plain both 0.670 0 none",
        "mirror both 0.889 1 0->1, 1->0",
    ]
    assert lines("--limit", "2")[4].startswith("empty never true 0.000 2+ ")
    assert lines("--tasks", "empty", "--list")[-3:] == ["0->1", "1->0", "0->1, 1->0"]
    assert lines("--time-limit", "1e-9")[2] == "plain unknown 0.670 ? unknown"
    assert main(["audit", str(suite), "--tasks", "plane"]) == 2
