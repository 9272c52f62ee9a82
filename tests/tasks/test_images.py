import numpy as np
import pytest
import torch
from PIL import Image

from nesybench import registry
from nesybench.errors import InputError
from nesybench.tasks import ImageSet, bundled, check_task, generate
from nesybench.tasks.files import decode
from nesybench.tasks.hashing import stamps_of
from support.suites import write_image, write_task


def test_digits_are_scikit_learns_with_a_fixed_fifth_for_testing():
    from sklearn.datasets import load_digits

    ours, theirs = bundled.digits(), load_digits()
    assert (ours.pixels[:, 0] * 16 == theirs.images).all()
    assert (ours.classes == theirs.target).all()
    assert np.bincount(ours.classes, ours.test) == pytest.approx(
        np.bincount(ours.classes) / 5, abs=1
    )
    training = ours.tensor()[~ours.test]
    assert (training.mean(), training.std()) == pytest.approx((0, 1), abs=1e-4)


def test_a_fact_shows_in_a_scenes_shapes_and_not_in_its_brightness():
    scenes = bundled.scenes()
    assert (np.bincount(scenes.classes) == 200).all()
    cell, holds = scenes.pixels[:, 0, :8, 8:16].astype(int), scenes.classes >> 1 & 1 == 1
    assert cell[holds].mean() == pytest.approx(cell[~holds].mean(), rel=0.01)
    has_bar = ((cell > 100).sum(axis=2) == 5).any(axis=1)  # the second glyph is a plus sign
    assert has_bar[holds].all()
    assert has_bar[~holds].mean() < 0.05


def test_images_are_resized_and_normalised_as_torchvision_does():
    from torchvision.transforms import v2

    raw = np.random.default_rng(0).integers(0, 256, (1500, 28, 28), np.uint8)
    images = ImageSet(raw, np.arange(1500) % 2, mean=0.1307, std=0.3081)
    for size in (32, 9):
        steps = v2.Compose([v2.Resize(size, antialias=True), v2.Normalize([0.1307], [0.3081])])
        torch.testing.assert_close(images.tensor(size), steps(torch.tensor(raw)[:, None] / 255))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.zeros((4, 9)), [0] * 4), "shape"),
        ((np.zeros((4, 9, 9, 3)), [0] * 4), "channels last"),
        ((np.full((4, 9, 9), np.nan), [0] * 4), "NaN"),
        ((np.zeros((4, 9, 9)), [0] * 3), r"shape \(4,\)"),
        ((np.zeros((2, 9, 9)), ["cat", "dog"]), "whole numbers"),
        ((np.zeros((2, 9, 9)), [[0, 2], [1, 1]]), "columns of 0 and 1"),
        ((np.zeros((2, 9, 9)), [0, 1], np.zeros((2, 9, 9))), "test_classes"),
        ((np.zeros((2, 9, 9)), [0, 1], np.zeros((2, 8, 8)), [0, 1]), "training split's shapes"),
    ],
)
def test_a_bad_image_set_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        ImageSet(*arguments)


def test_class_folders_are_read_in_natural_order(tmp_path):
    for number, name in enumerate(["c3", "C9", "c10"]):
        for index in range(10):
            write_image(tmp_path / "pets" / name / f"{index}.PNG", 100 * number + index)
    write_image(tmp_path / "pets/.thumbnails/0.png", 0)
    for litter in ("c3/._0.png", "c3/Thumbs.db", "notes.txt"):
        (tmp_path / "pets" / litter).write_text("not an image")
    data = generate(write_task(tmp_path, images="pets", classes=3), 0)
    pool = data.pools["pets"]
    assert pool.images.shape == (30, 1, 6, 6)
    assert (pool.source.pixels[:, 0, 0, 0] // 100 == pool.classes).all()
    assert len(pool.unseen) == 6
    assert not set(pool.unseen) & set(data.train.images[data.train.real].ravel())


def test_a_folders_own_split_is_kept_and_an_edit_changes_both_hashes(tmp_path):
    for shade, file in enumerate(["train/a/1", "train/b/1", "test/a/1", "test/b/1"]):
        write_image(tmp_path / f"pets/{file}.png", shade)
    task = write_task(tmp_path, images="pets")
    task_hash, data = task.hash, generate(task, 0)
    assert data.pools["pets"].source.pixels[data.pools["pets"].unseen, 0, 0, 0].tolist() == [2, 3]
    write_image(tmp_path / "pets/test/b/1.png", 200, (7, 7))
    edited = write_task(tmp_path, images="pets")
    assert edited.hash != task_hash
    assert generate(edited, 0).hash != data.hash


def test_image_files_look_as_they_do_in_a_viewer(tmp_path):
    left = np.zeros((40, 80), np.uint8)
    left[:, :40] = 255
    turned = Image.Exif()
    turned[274] = 3  # upside down
    Image.fromarray(left).save(tmp_path / "plain.png")
    Image.fromarray(left.astype(np.uint16) * 128).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * left, 255 - left])).save(tmp_path / "clear.png")
    Image.fromarray(left[:, ::-1]).save(tmp_path / "turned.jpg", exif=turned)
    Image.new("RGB", (5, 5), "red").save(tmp_path / "red.bmp")
    names = ["plain.png", "deep.png", "clear.png", "turned.jpg", "red.bmp"]
    pixels = decode(stamps_of(tmp_path / name for name in names), None)
    assert pixels.shape == (5, 3, 32, 32)
    assert pixels[:, 1, 16, 2].tolist() == [255, 127, 255, 255, 0]
    assert not pixels[:, 1, 16, 30].any()


@pytest.mark.parametrize(
    ("files", "keys", "cause"),
    [
        (["1.png"], {}, "one folder of images for each class"),
        (["a/1.png", "a/2.png", "b/1.png"], {}, "no test image of class 1"),
        (["a/1.png", "b/1.txt"], {}, "b holds no images"),
        (["a/1.png", "b/broken.jpg"], {}, r"can't read the image .*broken\.jpg"),
        (["train/a/1.png", "train/b/1.png", "test/a/1.png"], {}, "'b' is in only one"),
        (
            ["green/1.png", "red/1.png"],
            {"formula": "F red", "streams": [{"name": "x", "atoms": ["red", "green"]}]},
            "in the order green, red",
        ),
        (["1/1.png", "2/1.png"], {}, "'x1' would mean '2' and not '1'"),
        (
            ["Ankle boot/1.png", "T-shirt/1.png"],
            {"formula": "F top", "streams": [{"name": "x", "atoms": ["top", "ankle_boot"]}]},
            "'ankle_boot' would mean 'T-shirt'",
        ),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, files, keys, cause):
    for name in files:
        file = tmp_path / "pets" / name
        write_image(file.with_suffix(".png"), 0)
        if file.suffix != ".png":
            file.with_suffix(".png").rename(file).write_text("text")
    with pytest.raises(InputError, match=cause):
        check_task(write_task(tmp_path, images="pets", **keys))


PLUGIN = """
import numpy as np
from nesybench import hookimpl
from nesybench.tasks import ImageSet

def bars(data_dir):
    return ImageSet(np.load(data_dir / "bars.npy") * {gain}, np.arange(20) % 2)

@hookimpl
def nesybench_image_sets():
    return {{"test-bars": bars}}
"""


def test_a_plugins_image_set_gets_the_data_folder_and_is_hashed_by_its_source(tmp_path):
    np.save(tmp_path / "bars.npy", np.random.default_rng(0).random((20, 3, 5, 7)))
    hashes = set()
    for gain in (1, 2):
        (tmp_path / "bars.py").write_text(PLUGIN.format(gain=gain))
        registry.load_plugin(tmp_path / "bars.py")
        task = write_task(tmp_path, images="test-bars")
        data = generate(task, 0, tmp_path)
        assert data.pools["test-bars"].images.shape == (20, 3, 5, 7)
        hashes |= {task.hash, data.hash}
    assert len(hashes) == 4
    with pytest.raises(InputError, match="'test-bars' failed to load: FileNotFoundError"):
        check_task(task, tmp_path / "elsewhere")
