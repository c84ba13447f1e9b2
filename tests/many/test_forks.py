"""A set that is tested in forks gives what one process gives. Only regdiag's own process may fork."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

SCRIPT = """
import contextlib, json, os, signal, time
from regdiag.engine.budget import require_memory
from regdiag.engine.forks import allow_forks, each_in_forks

parent, marks = os.getpid(), []

def show(work):
    print(json.dumps(list(each_in_forks(work, range(30), 3, contextlib.nullcontext))))
"""


def python(code):
    return [sys.executable, "-c", SCRIPT + textwrap.dedent(code)]


def results(code):
    done = subprocess.run(python(code), capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_jobs_are_shared_and_come_back_in_order():
    found = results("allow_forks(); show(lambda job: (job, os.getpid()))")
    assert [job for job, _ in found] == list(range(30))
    assert len({process for _, process in found}) == 4


def test_another_program_is_never_forked():
    assert results("show(lambda job: os.getpid() == parent)") == [True] * 30


@pytest.mark.parametrize("trouble", ["require_memory(400, 1000, 'Tables')", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_job_that_a_fork_gives_up_is_done_by_the_parent_and_later_forks_see_its_marks(trouble):
    found = results(f"""
        def work(job):
            if job == 11:
                if os.getpid() != parent:
                    {trouble}
                marks.append(job)
            return len(marks), os.getpid() == parent
        allow_forks()
        show(work)
    """)
    assert found == [[int(job >= 11), job in (0, 11)] for job in range(30)]


def test_an_error_is_raised_once_and_by_the_parent():
    done = subprocess.run(python("allow_forks(); show(lambda job: 1 / (job - 9))"), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr.count(b"ZeroDivisionError")) == (1, 1)


def test_forks_end_when_the_parent_is_killed():
    code = "allow_forks(); show(lambda job: job and (print(flush=True), time.sleep(0.2), 'x' * 100_000))"
    with subprocess.Popen(python(code), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        os.kill(process.pid, signal.SIGKILL)
        process.communicate(timeout=30)  # which returns once no fork holds the pipe
    assert process.returncode == -signal.SIGKILL


def test_the_report_is_that_of_one_process(regdiag, table):
    """One group's cure reads another column, one lacks the baseline, and one has too few rows."""
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(24), [2 if place == 17 else 120 for place in range(24)])
    x, firm, kind = random.normal(size=len(group)), random.integers(20, size=len(group)), random.choice(3, len(group))
    kind[(group == 13) & (kind == 0)] = 1
    y = x + random.normal(size=len(group)) + 3 * np.sin(firm) * x * (group == 6)
    arguments = ["test", table(y=y, x=x, kind=kind, firm=firm, group=group), "y ~ x + factor(kind)", "--by", "group"]
    forked = subprocess.run(
        [sys.executable, "-m", "regdiag", *arguments, "--threads", "3", "--json"], capture_output=True, timeout=120
    )
    alone = regdiag.json(*arguments)
    assert json.loads(forked.stdout) == alone
    assert "baseline-moved" in [warning["code"] for warning in alone["warnings"]]
    assert "--cluster firm" in alone["reports"][6]["next_steps"][0]
    assert "error" in alone["reports"][17]


def test_fits_in_forks_are_those_of_one_process(regdiag, table):
    random = np.random.default_rng(0)
    x, group = random.normal(size=1200), np.arange(1200) % 12
    data = table(y=1 * (x + random.logistic(size=1200) > 0) * (group != 5), x=x, group=group)
    arguments = ["fit", data, "y ~ x", "--by", "group", "--family", "logit"]
    forked = subprocess.run(
        [sys.executable, "-m", "regdiag", *arguments, "--threads", "2", "--json"], capture_output=True, timeout=120
    )
    alone = regdiag.json(*arguments)
    assert json.loads(forked.stdout) == alone
    assert ["error" in report for report in alone["reports"]] == [place == 5 for place in range(12)]
