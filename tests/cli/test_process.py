"""What only a real process shows: exit statuses, signals, pipes, imports and completion."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[2] / "sample_data"
REGDIAG = [sys.executable, "-m", "regdiag"]
MODEL = ["wages.csv", "wage ~ education + experience"]


def run(*arguments, **settings):
    return subprocess.run([*REGDIAG, *arguments], cwd=SAMPLES, capture_output=True, text=True, timeout=60, **settings)


def test_a_tripped_gate_exits_with_1_and_still_reports():
    done = run("test", *MODEL, "--fail-on", "jarque-bera", "--json")
    assert (done.returncode, done.stderr) == (1, "Failed: jarque-bera rejects\n")
    assert json.loads(done.stdout)["command"] == "test"


def test_a_closed_pipe_ends_quietly_and_not_with_1():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*REGDIAG, "test", *MODEL, "--fail-on", "caution"]
    done = subprocess.run(command, cwd=SAMPLES, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_bug_exits_with_70(regdiag, monkeypatch):
    monkeypatch.setattr("regdiag.commands.fit.report.estimate", lambda *_: 1 / 0)
    outcome = regdiag("fit", *MODEL)
    assert outcome.status == 70
    assert "ZeroDivisionError" in outcome.err


def test_a_fit_can_be_piped_into_predict():
    saved = run("fit", "-", "wage ~ 1", "--json", input="wage\n1\n2\n6\n").stdout
    done = run("predict", "-", "--new", "cement.csv", "--json", input=saved)
    assert [row["prediction"] for row in json.loads(done.stdout)["predictions"]] == [pytest.approx(3)] * 13


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_leaves_the_old_output_and_no_temporary_file(tmp_path, stop, status):
    (tmp_path / "out.json").write_text("old")
    command = [*REGDIAG, "fit", "-", "y ~ x", "-o", "out.json"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdin.write(b"y,x\n" + b"1,2\n" * 500_000)  # more than a pipe holds, so the child is reading by now
        child.stdin.flush()
        child.send_signal(stop)
        assert (child.wait(timeout=30), child.stderr.read()) == (status, b"")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.json": "old"}


def test_a_full_disk_leaves_the_old_output_and_no_temporary_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    arguments = ["predict", *MODEL, "--new", "wages.csv", "-o", tmp_path / "out.csv"]
    done = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert done.returncode == 2
    assert "out.csv" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


@pytest.mark.parametrize("option", ["-o", "--rows"])
def test_an_input_is_never_overwritten(regdiag, table, option):
    path = table(y=[1, 2, 4, 3], x=[1, 2, 3, 4])
    before = path.read_text()
    assert "overwrite" in regdiag.error("outliers", path, "y ~ x", option, path)
    assert path.read_text() == before


@pytest.mark.parametrize("command", ["fit", "test", "select", "outliers"])
def test_a_plain_run_loads_no_slow_library(command):
    imports = run(
        command, "wages.csv", "wage ~ education + gender", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    loaded = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"pandas", "rich", "matplotlib", "scipy.stats", "scipy.optimize", "distributed"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("regdiag ou", ["outliers"]),
        ("regdiag test wages.csv f --test reset,white-r", ["reset,white-reduced"]),
        ("regdiag fit wages.csv f --cluster reg", ["region"]),
        ("regdiag fit grunfeld.parquet invest~value+ca", ["invest~value+capital"]),
        ("regdiag fit absent.csv f --id a", []),
        # bash makes a word of each '='
        ("regdiag fit wages.csv f --cluster = reg", ["region"]),
        ("regdiag fit wages.csv f --fgls =", ["log", "linear"]),
        ("regdiag fit --cov = hc1 grunfeld.parquet invest~ca", ["invest~capital"]),
    ],
)
def test_completion(line, expected):
    asking = {"_REGDIAG_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    done = run(env=os.environ | asking)
    assert ([item.partition(",")[2] for item in done.stdout.split()], done.stderr) == (expected, "")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(shell):
    assert (
        f"_REGDIAG_COMPLETE={shell}_complete" in run(env={**os.environ, "_REGDIAG_COMPLETE": f"{shell}_source"}).stdout
    )


@pytest.mark.parametrize(("shell", "position"), [("zsh", "4"), ("fish", "--cluster=reg")])
def test_a_shell_that_replaces_whole_words_gets_the_option_back(regdiag, monkeypatch, shell, position):
    monkeypatch.setenv("_REGDIAG_COMPLETE", f"{shell}_complete")
    monkeypatch.setenv("COMP_WORDS", "regdiag fit wages.csv f --cluster=reg")
    monkeypatch.setenv("COMP_CWORD", position)
    assert "--cluster=region" in regdiag().out


def test_a_file_is_completed_after_an_equals_sign(regdiag, monkeypatch):
    monkeypatch.setenv("_REGDIAG_COMPLETE", "zsh_complete")
    monkeypatch.setenv("COMP_WORDS", "regdiag predict model.json --new=cem")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert regdiag().out.split()[:2] == ["plain", "--new=cement.csv"]
