"""`--ray`: a real private cluster, and the arithmetic of sharing larger ones."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from unittest import mock

import psutil
import pytest

from nesybench import InputError
from nesybench.runs import cluster
from support.plugins import isolated_plugins  # noqa: F401
from support.running import PATIENCE, has_ended, rows, run, timeless, wait_for, waiting_at

ray = pytest.importorskip("ray")

_LOOPBACK_ONLY = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


@pytest.fixture
def confinement():
    """Where the system allows it, Ray gets no network, whatever a later release may try."""
    with suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*_LOOPBACK_ONLY, "true"], check=True, capture_output=True)
        return _LOOPBACK_ONLY
    return []


@pytest.fixture
def ray_home(monkeypatch):
    """For Ray's token and logs. A socket's path must be shorter than those of `tmp_path`."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield Path(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")
def test_a_worker_killed_mid_run_costs_no_row(ray_home, start, confinement, trained):
    flags = "--tasks next --modules mean(gate=open),supervised,bad(how=error)"
    command = start(f"{flags} --ray local --jobs 1", confinement)
    wait_for(lambda: command.poll() is not None or list(Path().glob("*.waiting")))
    assert command.poll() is None, command.stdout.read()
    (trainer,) = waiting_at("open")
    family = psutil.Process(command.pid).children(recursive=True)
    programs = []
    for process in family:
        with suppress(psutil.NoSuchProcess):
            programs += [Path(word).name for word in process.cmdline()[:3]]
    assert "raylet" in programs
    assert "dashboard.py" not in programs  # the API server, which asks clouds where it is

    psutil.Process(trainer).parent().kill()
    wait_for(lambda: has_ended(trainer))
    waiting_at("open", 2)
    Path("open").touch()
    output, _ = command.communicate(timeout=PATIENCE)
    assert command.returncode == 1, output
    assert [row["status"] for row in rows()] == ["failed", "ok", "ok"]
    wait_for(lambda: all(has_ended(process.pid) for process in family))

    logs = "".join(log.read_text() for log in ray_home.glob("ray/session_latest/logs/worker*.out"))
    assert f"next supervised seed 0: ok on {rows()[-1]['hardware']}\n" in logs
    run(f"{flags} --out local")
    assert timeless() == timeless("local")


def test_ray_is_kept_from_looking_outside_for_its_address(monkeypatch):
    detect = mock.Mock(return_value="192.0.2.1")
    monkeypatch.setattr("ray._private.services.node_ip_address_from_perspective", detect)
    monkeypatch.setattr(ray, "init", mock.Mock())
    with cluster.connected("local"):
        assert ip_address(ray.util.get_node_ip_address()).is_loopback
    detect.assert_not_called()


def test_a_cluster_that_does_not_start_is_a_clear_error(trained, monkeypatch, capsys):
    monkeypatch.setattr(ray, "init", mock.Mock(side_effect=Exception("timed out during startup")))
    assert run("--modules mean --ray local") == 2
    assert "can't use the Ray cluster at 'local': timed out" in capsys.readouterr().err


def test_without_ray_the_extra_is_named(trained, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    assert run("--modules mean --ray local") == 2
    assert "pip install ray" in capsys.readouterr().err


@pytest.fixture
def nodes(monkeypatch):
    listed = [
        {"Alive": True, "Resources": {"CPU": 6}},
        {"Alive": True, "Resources": {"CPU": 8, "GPU": 2}},
        {"Alive": False, "Resources": {"CPU": 64, "GPU": 8}},
    ]
    monkeypatch.setattr(ray, "nodes", lambda: listed)
    return listed


@pytest.mark.usefixtures("nodes")
@pytest.mark.parametrize(
    ("device", "jobs", "threads", "share"),
    [
        ("cpu", None, 1, (14, 0)),
        ("cpu", None, 4, (3, 0)),
        ("cuda", None, 1, (2, 1)),
        ("cuda", 3, 1, (3, 0.5)),
    ],
)
def test_workers_fill_the_living_nodes(device, jobs, threads, share):
    assert cluster.share_cluster(device, jobs, threads) == share


def test_a_cluster_with_no_gpu_is_refused_for_cuda(nodes):
    del nodes[1]
    with pytest.raises(InputError, match="has 1 CPU and a GPU"):
        cluster.share_cluster("cuda", None, 1)
