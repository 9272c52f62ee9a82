"""A saved network gives on image files what it gave in its run."""

import csv

import numpy as np
import pytest
import torch
from PIL import Image

from nesybench import InputError, load_classifier
from nesybench.cli import main
from nesybench.tasks import generate, load_suite
from nesybench.training import Setup, train, weights_file
from nesybench.training.networks import learning_rate
from support.suites import write_task


def saved(folder, **keys):
    task = write_task(folder, **{"epochs": 1, "sequences": 100} | keys)
    data = generate(task, 0)
    outcome = train(task, data, "supervised", 0, Setup(keep_weights=True))
    (folder / "net.pt").write_bytes(weights_file(task, data, outcome.weights))
    return data, outcome, folder / "net.pt"


@pytest.mark.parametrize("perception", ["mlp", "cnn"])
@pytest.mark.parametrize("channels", [1, 3])
def test_files_are_read_as_in_training(tmp_path, perception, channels, capsys):
    rng, files = np.random.default_rng(0), []
    for number in range(10):
        files.append(tmp_path / f"pets/{'ab'[number // 5]}/{number}.{('png', 'jpg')[number % 2]}")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 150, (20 + 30 * number, 50, channels), np.uint8) + 10 * number
        Image.fromarray(pixels.squeeze()).save(files[-1])
    data, outcome, file = saved(tmp_path, images="pets", perception=perception)
    classifier, pool = load_classifier(file, "y"), data.pools["pets"]
    assert classifier.atoms == ("y0", "y1")
    found = classifier.read(files)
    torch.testing.assert_close(found, classifier.network(pool.images).softmax(1).detach())
    right = found.argmax(1).numpy() == pool.classes
    assert right[pool.unseen].mean() == outcome.metrics["unseen_image_accuracy"]

    assert main(["predict", str(file), str(files[7]), "--stream", "y"]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert row["class"] == f"y{found[7].argmax()}"
    assert float(row["P(y1)"]) == pytest.approx(found[7, 1].item(), abs=1e-4)


def test_arrays_give_the_runs_own_counts_on_narrow_and_sigmoid_streams(tmp_path):
    facts = {"name": "s", "images": "scenes", "output": "sigmoid", "atoms": ["wet", "dark"]}
    streams = [{"name": "x", "classes": 4}, "y", facts]
    data, outcome, file = saved(tmp_path, streams=streams, image_size=12)
    images, classes = data.test.images[data.test.real], data.test.classes[data.test.real]
    found = load_classifier(file, "y")(data.pools["digits"].source.pixels[images[:, 1]])
    assert (found.argmax(1).numpy() == classes[:, 1]).sum() == np.trace(outcome.confusion["y"])
    found = load_classifier(file, "s")(data.pools["scenes"].source.pixels[images[:, 2]])
    assert (found >= 0.5).sum(0).tolist() == [fp + tp for _, fp, _, tp in outcome.confusion["s"]]


def test_bad_input_names_its_cause(tmp_path):
    *_, file = saved(tmp_path)
    (tmp_path / "empty.pt").touch()
    torch.save({"0.weight": torch.ones(1)}, tmp_path / "other.pt")
    for call, cause in (
        (lambda: load_classifier(file), "--stream one of x, y"),
        (lambda: load_classifier(file, "z"), "unknown stream"),
        (lambda: load_classifier(tmp_path / "gone.pt"), "there is no file"),
        (lambda: load_classifier(tmp_path / "suite.toml"), "not a file of --save-weights"),
        (lambda: load_classifier(tmp_path / "empty.pt"), "not a file of --save-weights"),
        (lambda: load_classifier(tmp_path / "other.pt"), "not a file of --save-weights"),
        (lambda: load_classifier(file, "x")(np.zeros((1, 9, 9))), r"shape \(1, 8, 8\)"),
        (lambda: load_classifier(file, "x")(np.full((1, 8, 8), 255.0)), "only uint8 pixels"),
        (lambda: load_classifier(file, "x").read(file), "can't read the image"),
    ):
        with pytest.raises(InputError, match=cause):
            call()


def test_the_default_rate_falls_for_large_images_and_never_in_a_standard_suite(tmp_path):
    def rate(task):
        return learning_rate(task, generate(task, 0))

    assert rate(load_suite("quick").tasks[0]) == rate(load_suite("driving").tasks[0]) == 3e-3
    assert rate(write_task(tmp_path, image_size=32)) == pytest.approx(3e-3 * 384 / 1024)
    assert rate(write_task(tmp_path, image_size=32, learning_rate=3e-3)) == 3e-3
    assert rate(write_task(tmp_path, perception="cnn")) == 1e-4
