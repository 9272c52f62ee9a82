"""Real commands and real workers, with real signals."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from nesybench import run_suite
from support.plugins import isolated_plugins  # noqa: F401
from support.running import (
    PATIENCE,
    PLUGIN,
    has_ended,
    journal,
    needs_two_cores,
    rows,
    run,
    timeless,
    wait_for,
    waiting_at,
)

pytestmark = [
    pytest.mark.usefixtures("project"),
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits"),
]


def test_the_same_command_continues_after_ctrl_c_sigkill_and_a_full_disk(start, trained):
    flags = "--tasks always --modules mean,mean(gate=a),mean(gate=b),mean(gate=c),supervised"

    command = start(flags)
    (worker,) = waiting_at("a")
    wait_for(rows)  # current while the command runs
    os.killpg(command.pid, signal.SIGINT)
    output, _ = command.communicate(timeout=PATIENCE)
    assert (command.returncode, has_ended(worker)) == (130, True)
    assert "Traceback" not in output
    assert [row["status"] for row in rows()] == ["ok"]

    Path("a").touch()
    command = start(flags)
    (worker,) = waiting_at("b")
    wait_for(lambda: journal().count(b"\n") == 2)
    command.kill()
    wait_for(lambda: has_ended(worker))

    Path("b").touch()
    command = start(flags)
    waiting_at("c")
    wait_for(lambda: len(rows()) == 3)
    stored = journal()
    psutil.Process(command.pid).rlimit(psutil.RLIMIT_FSIZE, (len(stored) + 100,) * 2)
    Path("c").touch()
    output, _ = command.communicate(timeout=PATIENCE)
    assert command.returncode == 1
    assert "the same command continues" in output
    assert "Traceback" not in output
    assert (journal(), len(rows())) == (stored, 3)

    assert run(flags) == 0
    assert [run.method.label for run in trained] == ["mean(gate='c')", "supervised"]
    assert journal().startswith(stored)
    run(f"{flags} --out undisturbed")
    assert timeless() == timeless("undisturbed")


def test_sigterm_takes_the_path_of_ctrl_c(trained):
    handler = signal.getsignal(signal.SIGTERM)
    stop = """if power == 0:
            while not (HERE / "out/runs.jsonl").stat().st_size:
                time.sleep(0.02)
            os.kill(os.getpid(), signal.SIGTERM)
            sys.exit()
        self.power = """
    Path("plugin.py").write_text(PLUGIN.replace("self.power = ", stop))
    assert run("--tasks next --modules mean,mean(power=0)") == 130
    assert rows()[0]["status"] == "ok"
    assert signal.getsignal(signal.SIGTERM) == handler


def test_two_commands_share_a_folder(start, trained):
    flags = "--modules mean(gate=both),supervised --seeds 4"
    commands = [start(flags), start(flags)]
    waiting_at("both", 2)
    Path("both").touch()
    for command in commands:
        output, _ = command.communicate(timeout=PATIENCE)
        assert command.returncode == 0
        assert "damaged" not in output
    run(f"{flags} --out alone")
    assert timeless() == timeless("alone")
    assert sorted(file.name for file in Path("out").glob("*.*s*")) == [
        *(".nesybench", "results.csv", "runs.jsonl")
    ]


def test_a_bad_module_costs_one_row(capsys):
    reasons = {
        "error": "RuntimeError: =boom, [red]on two lines",
        "nan": "NaN",
        "exit": "SystemExit: 3",
        "kill": "signal 9",
    }
    modules = ",".join(f"bad(how={how})" for how in reasons)
    assert run(f"--tasks next --modules {modules},mean") == 1
    *failed, good = rows()
    assert good["status"] == "ok"
    for row, how in zip(failed, sorted(reasons), strict=True):
        assert (row["module"], row["status"]) == (f"bad(how='{how}')", "failed")
        assert reasons[how] in row["reason"]
        assert (row["image_accuracy"], row["hardware"]) == ("", good["hardware"])
    printed = capsys.readouterr()
    assert "4 of 5 runs failed" in printed.out
    assert reasons["error"] in printed.err


def test_a_module_past_the_time_limit_costs_one_row():
    assert run("--tasks next --modules bad(how=hang),mean --time-limit 4") == 1
    late, good = rows()
    assert (late["status"], late["reason"]) == ("failed", "passed the time limit of 4 s")
    assert good["status"] == "ok"


@needs_two_cores
def test_jobs_run_side_by_side_and_give_the_same_rows(start, trained):
    flags = "--modules mean(gate=open),supervised --seeds 2"
    command = start(f"{flags} --jobs 2")
    workers = waiting_at("open", 2)
    assert [psutil.Process(pid).environ()["NUMBA_NUM_THREADS"] for pid in workers] == ["1", "1"]
    Path("open").touch()
    command.communicate(timeout=PATIENCE)
    assert command.returncode == 0
    assert {(row["jobs"], row["threads"]) for row in rows()} == {("2", "1")}
    run(f"{flags} --out alone")
    assert timeless() == timeless("alone")


def test_a_notebook_class_runs_and_a_plugin_edited_meanwhile_does_not():
    cell = {"__name__": "__notebook__"}
    source = """
from nesybench import LogicModule

class First(LogicModule):
    name = "first"

    def forward(self, traces, lengths):
        return traces[:, 0, 0]
"""
    exec(source, cell)
    # The edit comes when the worker imports the file, after the caller has hashed it.
    edit = f"if os.getpid() != {os.getpid()}: Path(__file__).write_text('')\n"
    Path("plugin.py").write_text(PLUGIN + edit)
    frame = run_suite(
        "tiny.toml", tasks="next", modules=[cell["First"], "mean"], plugins=["plugin.py"]
    )
    assert list(frame.status) == ["ok", "failed"]
    assert "edited after the command began" in frame.reason[1]
