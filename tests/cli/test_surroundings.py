"""Closed and full streams, odd environments and early signals, which only a real process shows."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

WAGES = Path(__file__).parents[2] / "sample_data" / "wages.csv"
FIT = "regdiag fit wages.csv 'wage ~ education'"

has_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


@pytest.fixture
def sh(tmp_path):
    shutil.copy(WAGES, tmp_path)

    def run(line):
        script = f'regdiag() {{ {shlex.quote(sys.executable)} -m regdiag "$@"; }}; {line}'
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=60)

    return run


def test_a_notebooks_backend_does_not_stop_a_plot(sh, tmp_path):
    done = sh(f"export MPLBACKEND=not_installed; {FIT} --save-plot a.svg")
    assert (done.returncode, done.stderr) == (0, "")
    assert "<svg" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    "line", [f"{FIT} --json >&-", pytest.param("regdiag fit -h >/dev/full", marks=has_full_device)]
)
def test_unwritable_standard_output_is_an_error(sh, line):
    done = sh(line)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: Cannot write to standard output")


@pytest.mark.parametrize("redirection", [">&- 2>&-", pytest.param("2>/dev/full", marks=has_full_device)])
def test_a_file_is_written_although_its_warnings_cannot_be(sh, tmp_path, redirection):
    assert sh(f"regdiag fit wages.csv 'wage ~ age + I(2*age)' -o a.json {redirection}").returncode == 0
    assert json.loads((tmp_path / "a.json").read_text())["warnings"]


def test_help_shows_in_latin_1(sh):
    done = sh("export PYTHONIOENCODING=latin-1; regdiag test --help")
    assert done.returncode == 0
    assert "--test NAME,..." in done.stdout


def test_redirected_data_are_not_overwritten(sh, tmp_path):
    done = sh("regdiag fit - 'wage ~ age' -o wages.csv < wages.csv")
    assert (done.returncode, "overwrite" in done.stderr) == (2, True)
    assert (tmp_path / "wages.csv").read_bytes() == WAGES.read_bytes()


@pytest.mark.parametrize("module", ["click", "pyarrow"])
@pytest.mark.parametrize("disguised", [False, True])
def test_ctrl_c_while_a_library_loads_is_quiet(module, disguised):
    script = f"""
import signal, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            finally:
                if {disguised}:
                    raise ImportError("as an extension module reports it")
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
from regdiag.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "fit", WAGES, "wage ~ age"], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, b"")


def test_nohup_is_respected():
    with subprocess.Popen(
        [sys.executable, "-m", "regdiag", "fit", "-", "y ~ 1", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    ) as child:
        child.stdin.write(b"y\n" + b"1\n2\n" * 100_000)  # more than a pipe holds, so the child is reading by now
        child.stdin.flush()
        child.send_signal(signal.SIGHUP)
        assert json.loads(child.communicate(timeout=60)[0])["model"]["n"] == 200_000
