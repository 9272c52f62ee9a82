"""Tiny stand-ins for the two data sets. Downloads only ever reach a server started here."""

import gzip
import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.error import URLError

import numpy as np
import pytest
from torchvision import datasets

from nesybench.errors import InputError
from nesybench.tasks import ImageSet, MissingImages, mnist


def arrays(seed):
    images = np.random.default_rng(seed).integers(0, 256, (30, 28, 28), np.uint8)
    classes = np.arange(30, dtype=np.uint8) % 10
    return images[:20], classes[:20], images[20:], classes[20:]


def write_set(folder, seed, zipped=True):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in zip(mnist.FILES, arrays(seed), strict=True):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        with gzip.open(folder / f"{name}.gz", "wb") if zipped else (folder / name).open("wb") as f:
            f.write(header + array.tobytes())


@pytest.fixture(autouse=True)
def sets(monkeypatch, tmp_path):
    """MNIST is the set of seed 0 and Fashion-MNIST of seed 1. The machine has neither."""
    monkeypatch.setattr(mnist, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(mnist, "SYSTEM_FOLDER", tmp_path / "system")
    monkeypatch.setattr(datasets.MNIST, "mirrors", [])
    monkeypatch.setattr(datasets.FashionMNIST, "mirrors", [])
    for seed, (name, known) in enumerate(mnist.SETS.items()):
        monkeypatch.setitem(mnist.SETS, name, replace(known, hash=ImageSet(*arrays(seed)).hash))
    return mnist.SETS


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """Serves tmp_path/served as MNIST's only mirror, and yields the paths that were fetched."""
    folder, fetched = tmp_path / "served", []
    write_set(folder, 0)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            if self.command == "GET":
                fetched.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(datasets.MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        sums = [(f.name, hashlib.md5(f.read_bytes()).hexdigest()) for f in folder.iterdir()]
        monkeypatch.setattr(datasets.MNIST, "resources", sums)
        yield fetched
        server.shutdown()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("subfolder", ["", "raw", "mnist", "MNIST/raw"])
def test_the_files_are_found_in_the_usual_places(sets, tmp_path, subfolder, zipped):
    write_set(tmp_path / "data" / subfolder, 0, zipped)
    images = sets["mnist"].load(tmp_path / "data")
    assert (images.pixels[images.test, 0] == arrays(0)[2]).all()
    assert images.tensor().min() == pytest.approx(-0.1307 / 0.3081)


def test_one_set_is_never_taken_for_the_other(sets, tmp_path):
    write_set(tmp_path / "data", 0)
    with pytest.raises(MissingImages, match=r"no Fashion-MNIST in .*data holds MNIST"):
        sets["fmnist"].load(tmp_path / "data")
    write_set(tmp_path / "system/fashion-mnist", 1)
    assert (sets["fmnist"].load(tmp_path / "data").pixels[:20, 0] == arrays(1)[0]).all()


@pytest.mark.parametrize("zipped", [True, False])
def test_damaged_files_are_named(sets, tmp_path, zipped):
    write_set(tmp_path, 2, zipped)
    with pytest.raises(InputError, match="are not MNIST"):
        sets["mnist"].load(tmp_path)
    (file,) = tmp_path.glob("train-images*")
    for kept in (500, 0):
        file.write_bytes(file.read_bytes()[:kept])
        with pytest.raises(InputError, match=f"{file.name} is damaged"):
            sets["mnist"].load(tmp_path)


def test_it_is_downloaded_once(sets, mirror):
    assert (sets["mnist"].load(None).pixels[:20, 0] == arrays(0)[0]).all()
    assert set(mirror) == {f"/{name}.gz" for name in mnist.FILES}
    mirror.clear()
    assert len(sets["mnist"].load(None).pixels) == 30
    assert not mirror


def test_a_data_folder_rules_out_a_download(sets, mirror, tmp_path):
    for folder in (tmp_path, tmp_path / "mistyped"):
        with pytest.raises(MissingImages, match="train-images-idx3-ubyte"):
            sets["mnist"].load(folder)
    assert not mirror


def test_a_broken_download_leaves_nothing_behind(sets, mirror, tmp_path):
    file = tmp_path / "served/t10k-images-idx3-ubyte.gz"
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    with pytest.raises(MissingImages, match="could not be downloaded"):
        sets["mnist"].load(None)
    assert not list((tmp_path / "cache").rglob("*ubyte*"))
    file.write_bytes(whole)
    assert len(sets["mnist"].load(None).pixels) == 30


def test_with_no_network_the_error_says_what_to_put_where(sets, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise URLError("Network is unreachable")

    monkeypatch.setattr(datasets.MNIST, "download", offline)
    with pytest.raises(MissingImages) as refusal:
        sets["mnist"].load(None)
    cache = tmp_path / "cache/data/MNIST"
    for part in (*mnist.FILES, "--data-dir", str(cache), "unreachable"):
        assert part in str(refusal.value)
    write_set(cache, 0)
    assert len(sets["mnist"].load(None).pixels) == 30
