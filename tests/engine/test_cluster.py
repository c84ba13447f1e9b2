"""Real worker processes, on loopback."""

import os
import shlex
import signal
import socket
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from regdiag.engine.connecting import connect
from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.plans import total
from regdiag.engine.runner import Job, no_progress
from regdiag.errors import UserError

pytestmark = pytest.mark.xdist_group("cluster")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three files, so that there are several parts, with the times shuffled across them."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("parts")
    x, z = random.uniform(1, 5, (2, 600))
    y = 2 + x + np.maximum(x - 3, 0) + random.normal(size=600) * z / 10
    rows = pd.DataFrame({"y": y, "x": x, "z": z, "g": random.choice(list("abcde"), 600), "t": random.permutation(600)})
    for part in range(3):
        rows[200 * part : 200 * part + 200].to_parquet(path / f"{part}.parquet", index=False)
    return path


@pytest.mark.parametrize(
    "command",
    [
        "fit 'log(y) ~ poly(x, 2) + ns(z, df=2) + g' --weights z --cluster g --cluster t --omit g",
        "fit 'y ~ x + z' --model kink --on x --fgls log",
        "fit 'y ~ x + z' --model exp-link",
        "fit 'y ~ x' --model threshold --on z",
        "fit 'cbind(y, z) ~ x' --by g",
        "fit 'y ~ x' --time t --window 450",
        "fit 'y ~ a * x^b' --start a=1,b=1",
        "test 'y ~ x + lag(z) + g' --time t --test all --on z --break-after 300 --add z --hypothesis 'x = 1' --cov hac",
        "outliers 'y ~ x + z' --without 2,3,4,5,6,7,8,9 --top 3",
        "outliers 'y ~ x + z' --where 'z < 1.3' --sensitivity z --cov hc1",
        "select 'y ~ x + z + g' --criterion cv --cluster t",
        "select 'y ~ x + z + g' --criterion loo",
        "select 'y ~ x + z + g' --method gts --cov hc3",
        "select 'y ~ x + z + g' --method lasso",
        "select 'y ~ x + z + g' --method average --criterion loo",
        "predict 'log(y) ~ x + g' --fgls log --interval empirical --new FOLDER",
        "predict 'y ~ x' --at x=2",
    ],
)
def test_a_cluster_gives_the_same_bytes_as_threads(regdiag, address, folder, command):
    name, *rest = shlex.split(command.replace("FOLDER", str(folder)))
    on_threads = regdiag(name, folder, *rest, "--json")
    assert on_threads.status == 0, on_threads.err
    assert regdiag(name, folder, *rest, "--json", "--scheduler", address) == on_threads


def test_plots_and_streamed_rows_work_on_a_cluster(regdiag, address, folder, tmp_path):
    for name, more in {"threads": [], "cluster": ["--scheduler", address]}.items():
        assert regdiag("outliers", folder, "y ~ x", "--rows", tmp_path / f"{name}.csv", "--plot", *more).status == 0
    assert (tmp_path / "cluster.csv").read_text() == (tmp_path / "threads.csv").read_text()


def test_local_starts_its_own_workers(regdiag):
    arguments = ("fit", "wages.csv", "wage ~ education + gender", "--threads", 1)
    assert regdiag.json(*arguments, "--scheduler", "local") == regdiag.json(*arguments)


def test_jobs_that_share_tasks_keep_their_order_and_their_own_values(address):
    with connect(address, 1, 1 << 30, no_progress) as cluster:
        jobs = [Job(lambda job=job: [(np.array([3 * job + each]), each) for each in range(3)]) for job in range(30)]
        data = Dataset(cluster, [Part(held) for pairs in cluster.keep(jobs, "") for held, _ in pairs])
        assert list(data.stream(lambda block: block[0], "")) == list(range(90))
        by_remainder = data.regroup(lambda block: [(block, block[0] % 7)], lambda *pieces: np.concatenate(pieces), "")
        assert list(by_remainder.stream(list, "")) == [list(range(first, 90, 7)) for first in range(7)]


def test_a_users_error_comes_back_from_a_worker(regdiag, address, folder):
    assert "log(x - 2) is undefined" in regdiag.error("fit", folder, "y ~ log(x - 2)", "--scheduler", address)


def test_the_answer_survives_a_worker_killed_in_mid_pass(address, tmp_path):
    def sum_or_die(block):
        if block[0] == 500 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block.sum()

    with connect(address, 1, 1 << 30, no_progress) as cluster:
        jobs = [Job(lambda start=start: [(np.arange(start, start + 100), None)]) for start in range(0, 1000, 100)]
        data = Dataset(cluster, [Part(held) for ((held, _),) in cluster.keep(jobs, "")])
        assert data.run(total(sum_or_die)) == 999 * 1000 // 2
    assert (tmp_path / "killed").exists()


def test_a_file_that_workers_cannot_see_is_named(address):
    # The same relative path means another file to a process in another folder.
    here = os.getcwd()
    os.chdir(os.path.dirname(__file__))
    try:
        with connect(address, 1, 1 << 30, no_progress) as cluster, pytest.raises(UserError, match="cannot see test_cl"):
            cluster.require_visible(["test_cluster.py"])
    finally:
        os.chdir(here)


def test_a_scheduler_that_does_not_answer_is_named(regdiag, monkeypatch):
    monkeypatch.setattr("regdiag.engine.connecting.PATIENCE_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert address in regdiag.error("fit", "wages.csv", "wage ~ age", "--scheduler", address)


def test_a_scheduler_without_workers_says_so(regdiag, monkeypatch):
    monkeypatch.setattr("regdiag.engine.cluster.PATIENCE_SECONDS", 1)
    with LocalCluster(n_workers=0, silence_logs=50, **LOOPBACK) as empty:
        assert "no workers" in regdiag.error("fit", "wages.csv", "wage ~ age", "--scheduler", empty.scheduler_address)


def test_a_missing_extra_is_named(regdiag, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in regdiag.error("fit", "wages.csv", "wage ~ age", "--scheduler", "local")


def test_a_worker_with_another_python_is_named(regdiag, address, monkeypatch):
    real = Client.get_versions

    def versions(client):
        found = real(client)
        next(iter(found["workers"].values()))["packages"]["python"] = "3.9.1.final.0"
        return found

    monkeypatch.setattr(Client, "get_versions", versions)
    assert "has Python 3.9, and this" in regdiag.error("fit", "wages.csv", "wage ~ age", "--scheduler", address)


@pytest.mark.parametrize("differs", ["version", "code"])
def test_a_worker_with_another_regdiag_is_named(address, monkeypatch, tmp_path, differs):
    if differs == "version":
        monkeypatch.setattr("regdiag.__version__", "9.9")
    else:
        monkeypatch.setattr("importlib.resources.files", lambda _: tmp_path)
    with pytest.raises(UserError, match=r"worker at \S+ has regdiag "), connect(address, 1, 1 << 30, no_progress):
        pass


def test_stacked_groups_work_on_a_cluster(regdiag, address, folder, monkeypatch):
    monkeypatch.setattr("regdiag.commands.many.batch.LEAST_MODELS", 1)
    arguments = ("fit", folder, "y ~ x", "--by", "g")
    assert regdiag.json(*arguments, "--scheduler", address) == regdiag.json(*arguments)
