import random
import re

import numpy as np
import pytest

from nesybench.errors import InputError
from nesybench.tasks import check_task, generate
from support.suites import write_image, write_task

HEADER = ["sequence", "instant", "stream", "image", "label", "class"]


@pytest.fixture
def rows(tmp_path):
    """Twenty sequences of 1 to 3 instants. An image's shade gives away where it belongs."""
    rows = []
    for sequence in range(20):
        for instant in range(1 + sequence % 3):
            for column, stream in enumerate("xy"):
                shade = 10 * sequence + 2 * instant + column
                write_image(tmp_path / f"frames/{shade}.png", shade)
                cells = (f"s{sequence}", 9 + instant, stream, f"frames/{shade}.png", sequence % 2)
                rows.append([*map(str, cells), str(shade % 3)])
    return rows


def recorded(folder, rows, header=HEADER, separator=",", **keys):
    text = "\n".join(separator.join(row[: len(header)]) for row in [header, *rows])
    (folder / "log.csv").write_text(text)
    return write_task(folder, **{"recorded": "log.csv", "classes": 3} | keys)


def shades(data, part, pool="recorded"):
    return data.pools[pool].source.pixels[part.images, 0, 0, 0].astype(int)


def test_each_image_lands_at_its_instant_and_stream(tmp_path, rows):
    task = recorded(tmp_path, rows)
    data = generate(task, 0)
    assert (task.length, task.sequences, task.has_classes) == ((1, 3), 20, True)
    assert (len(data.train), len(data.test)) == (16, 4)
    for part in (data.train, data.test):
        shown = shades(data, part)
        number = shown[:, 0, 0] // 10
        assert (shown == 10 * number[:, None, None] + np.arange(6).reshape(3, 2))[part.real].all()
        assert (part.classes == shown % 3)[part.real].all()
        assert (part.classes == data.pools["recorded"].classes[part.images])[part.real].all()
        assert (part.lengths == 1 + number % 3).all()
        assert (part.labels == number % 2).all()
    assert set(data.pools["recorded"].unseen) == set(data.test.images[data.test.real].ravel())


def test_classes_are_optional(tmp_path, rows):
    task = recorded(tmp_path, rows, HEADER[:-1])
    data = generate(task, 0)
    pool = data.pools["recorded"]
    assert (task.has_classes, data.test.classes, pool.classes) == (False, None, None)
    assert not len(pool.unseen)
    assert pool.images.shape == (len(rows), 1, 6, 6)


def test_how_the_file_was_saved_changes_nothing(tmp_path, rows):
    task = recorded(tmp_path, rows)
    expected = task.hash, generate(task, 0).hash
    random.Random(0).shuffle(rows)
    for row in rows:
        row[5] = f"{row[2]}{row[5]}"
        row[4] = ["FALSE", "TRUE"][int(row[4])] if row[1] == "9" else ""
        row[1:4] = f"{row[1]},0", row[2].upper(), ".\\" + row[3].replace("/", "\\")
    task = recorded(tmp_path, [*rows, [""] * 6, rows[0]], [h.title() for h in HEADER], ";")
    assert (task.hash, generate(task, 0).hash) == expected
    write_image(tmp_path / "frames/0.png", 255, (7, 7))
    assert write_task(tmp_path, recorded="log.csv", classes=3).hash != expected[0]


def test_a_split_column_is_obeyed_and_validation_stays_in_training(tmp_path, rows):
    rows = [[*row, "test" if int(row[0][1:]) < 5 else "train"] for row in rows]
    task = recorded(tmp_path, rows, [*HEADER, "split"])
    data, tuning = generate(task, 7), generate(task.changed(validation=True), 7)
    assert shades(data, data.test)[:, 0, 0].tolist() == [0, 10, 20, 30, 40]
    assert (len(tuning.train), len(tuning.test)) == (12, 3)
    assert shades(tuning, tuning.test)[:, 0, 0].min() >= 50
    rows[0][3:6:2] = rows[-1][3:6:2]
    with pytest.raises(InputError, match="reuse training images"):
        check_task(recorded(tmp_path, rows, [*HEADER, "split"]))


def test_sequences_with_an_image_in_common_stay_on_one_side(tmp_path, rows):
    firsts = [row for row in rows if row[1:3] == ["9", "x"]]
    for row, partner in zip(firsts[::2], firsts[1::2], strict=True):
        row[3] = partner[3]
    task = recorded(tmp_path, rows, HEADER[:-1])
    for seed in range(5):
        data = generate(task, seed)
        train, test = (set(part.images[part.real].ravel()) for part in (data.train, data.test))
        assert test
        assert not train & test
    for row in firsts:
        row[3] = "frames/0.png"
    with pytest.raises(InputError, match='test_images = "shared"'):
        check_task(recorded(tmp_path, rows, HEADER[:-1]))
    assert len(generate(recorded(tmp_path, rows, HEADER[:-1], test_images="shared"), 0).test) == 4


def test_one_sigmoid_stream_lists_its_facts(tmp_path, rows):
    facts = ["none", "wet", "dark wet"]
    rows = [[*row[:2], *row[3:5], facts[int(row[5])]] for row in rows if row[2] == "x"]
    streams = [{"name": "road", "output": "sigmoid", "atoms": ["wet", "dark"]}]
    header = [name for name in HEADER if name != "stream"]
    data = generate(recorded(tmp_path, rows, header, streams=streams, formula="F wet"), 0)
    expected = np.array([0, 1, 3])[shades(data, data.train, "road") % 3]
    assert (data.train.classes == expected)[data.train.real].all()


def test_streams_that_name_their_classes_get_a_network_each(tmp_path, rows):
    """One camera frame shows both a pet and a light, which no single softmax could read."""
    pets, lights = ["Cat", "Sea lion", "Dog"], ["off", "on"]
    for x, y in zip(rows[::2], rows[1::2], strict=True):
        x[5], y[3], y[5] = pets[int(x[5])], x[3], lights[int(x[1]) % 2]
    streams = [
        {"name": "x", "atoms": ["x_cat", "x_sea_lion", "x_dog"]},
        {"name": "y", "atoms": lights},
    ]
    data = generate(recorded(tmp_path, rows, streams=streams, formula="F(x_cat & on)"), 0)
    shown, real = shades(data, data.train, "x")[..., 0], data.train.real
    assert list(data.pools) == ["x", "y"]
    assert (data.train.classes[..., 0] == shown % 3)[real].all()
    assert (data.train.classes[..., 1] == (9 + np.arange(3)) % 2)[real].all()
    shared = [stream | {"images": "camera"} for stream in streams]
    task = recorded(tmp_path, rows, HEADER[:-1], streams=shared, formula="F(x_cat & on)")
    assert list(generate(task, 0).pools) == ["camera"]


def test_labels_that_contradict_the_formula_are_counted(tmp_path, rows, caplog):
    for row in rows:  # s0 starts on class 0, s1 on class 1, and so on
        row[4] = str(int(int(row[0][1:]) % 3 == 0))
    check_task(recorded(tmp_path, rows, formula="x0"))
    check_task(recorded(tmp_path, rows, HEADER[:-1], formula="x1"))
    assert not caplog.text
    check_task(recorded(tmp_path, rows, formula="x0 | x2"))
    assert "contradicts 6 of 20 labels, such as that of sequence 's2'" in caplog.text


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        (0, "", "line 5: the sequence is empty"),
        (0, "s99", "sequence 's1' has no image for y at 9"),
        (1, "9.5", "line 5: the instant '9.5' is not a whole number"),
        (2, "x", "line 5: sequence 's1' has two images for x at 9"),
        (2, "z", "line 5: unknown stream 'z'"),
        (3, "frames/gone.png", "line 5: there is no image"),
        (3, "frames/0.png", "line 5: frames/0.png has another class"),
        (4, "0", "line 5: sequence 's1' has another label"),
        (4, "maybe", "line 5: unknown label 'maybe'"),
        (5, "3", "line 5: stream y has classes 0 to 2, not 3"),
        (5, "", "11.png has no class"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(tmp_path, rows, column, text, cause):
    rows[3][column] = text
    with pytest.raises(InputError, match=re.escape(cause)):
        recorded(tmp_path, rows)


def test_a_sequence_under_two_spellings_is_refused(tmp_path, rows):
    for row in rows[4:6]:
        row[0] = "S1"
    with pytest.raises(InputError, match="'S1' and 's1' look like parts of one sequence"):
        recorded(tmp_path, rows)
    for row in rows[4:6]:
        row[1] = "9"
    assert recorded(tmp_path, rows).sequences == 21


def test_paths_may_start_at_home_or_come_from_windows(tmp_path, rows, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    expected = generate(recorded(tmp_path, rows), 0).hash
    for path in ("~/log.csv", "..\\log.csv"):
        task = write_task(tmp_path / "frames", recorded=path, classes=3)
        assert generate(task, 0).hash == expected
    with pytest.raises(InputError, match=r"no file .*~\$log\.csv"):
        write_task(tmp_path, recorded="~$log.csv")


def test_labels_that_are_all_alike_are_refused(tmp_path, rows):
    with pytest.raises(InputError, match=r"every training label of .* is 1"):
        check_task(recorded(tmp_path, [row for row in rows if row[4] == "1"]))
