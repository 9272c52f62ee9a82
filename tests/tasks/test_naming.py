"""What a user's folders and columns are taken to mean, and that the user is told."""

import pytest

from nesybench.cli import main
from nesybench.errors import InputError
from nesybench.tasks import Stream, generate, readings
from nesybench.tasks.naming import check_order
from support.suites import write_image, write_task

LIGHTS = "Amber Light,Green Light,Red Light"


def check(atoms, folders):
    check_order(Stream("x", "photos", tuple(atoms.split()), ()), tuple(folders.split(",")))


@pytest.mark.parametrize(
    ("atoms", "folders"),
    [
        ("red amber green", LIGHTS),
        ("green red", LIGHTS),
        ("wait stop_red go", LIGHTS),
        ("dog cat", "Cats,Dogs"),
        ("x_open x_shut", "doorClosed,doorOpen"),
        ("red other", "dark red,red"),
        ("tshirt top", "Coat,T-shirt"),
        ("x0 x1", "class_01,class_02"),
        ("no_mask mask", "with_mask,without_mask"),
        ("walk run", "running,walking"),
        ("rotten fresh", "freshapples,rottenapples"),
    ],
)
def test_an_atom_that_names_another_folder_is_refused(atoms, folders):
    with pytest.raises(InputError, match="in that order"):
        check(atoms, folders)


@pytest.mark.parametrize(
    ("atoms", "folders"),
    [
        ("amber green red", LIGHTS),
        ("wait_light go_light stop_light", LIGHTS),
        ("x0 x1", LIGHTS),
        ("not_red red", "Other,Red"),
        ("dark_red red", "dark red,red"),
        ("x0 x1 x2", "00,01,02"),
        ("mask no_mask", "with_mask,without_mask"),
        ("bare helmet", "no_helmet,yes"),
        ("no_pneumonia sick", "NORMAL,PNEUMONIA"),
        ("not_normal ok", "abnormal,normal"),
        ("not_open not_closed", "door_closed,door_open"),
        ("nobody person", "person_absent,present"),
    ],
)
def test_atoms_in_the_folders_order_pass(atoms, folders):
    assert check(atoms, folders) is None


@pytest.mark.parametrize(
    ("splits", "shade", "said"),
    [
        (["Train", "Val"], 1, "those in Val; folders not used: Red Light"),
        (["training_set", "test_set"], 1, "those in test_set; folders not used: Red Light"),
        (["Train", "Val", "Test"], 2, "those in Test; folders not used: Red Light, Val"),
    ],
)
def test_the_held_out_folder_is_used_and_named(tmp_path, capsys, splits, shade, said):
    for number, split in enumerate(splits):
        for name in LIGHTS.split(","):
            write_image(tmp_path / "lights" / split / name / "1.png", number)
    streams = [{"name": "x", "atoms": ["wait", "go"]}]
    task = write_task(tmp_path, images="lights", streams=streams, formula="F go")
    data = generate(task, 0)
    assert set(data.pools["lights"].source.pixels[data.test.images[:, 0]].flat) == {shade}
    assert readings(task) == [
        f"x: wait = Amber Light, go = Green Light; the test images are {said}"
    ]
    assert main(["list", str(tmp_path / "suite.toml")]) == 0
    assert "wait = Amber Light" in capsys.readouterr().out


def test_list_refuses_a_folder_that_is_not_there(tmp_path, capsys):
    write_task(tmp_path, images="nope")
    assert main(["list", str(tmp_path / "suite.toml")]) == 2
    assert "there is no folder" in capsys.readouterr().err


def test_columns_that_are_not_read_are_named(tmp_path):
    write_image(tmp_path / "a.png", 0)
    rows = "".join(f"{name},0,a.png,1,test\n" for name in "abc")
    (tmp_path / "log.csv").write_text(f"sequence,instant,image,label,Set\n{rows}")
    task = write_task(tmp_path, recorded="log.csv", streams=["x"], formula="x0")
    assert readings(task) == [
        "log.csv: the test sequences are a random fifth; columns not read: set"
    ]
