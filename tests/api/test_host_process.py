import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import regdiag
from regdiag.engine.limits import working_limits

SCRIPT = """
import csv, gc, logging, os, signal, sys, threading, warnings
import matplotlib, numpy, pandas, pyarrow, scipy.linalg, scipy.special, scipy.stats, threadpoolctl
def state():
    return (
        sys.getrecursionlimit(), csv.field_size_limit(), gc.get_threshold(), dict(os.environ), list(warnings.filters),
        [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)], numpy.geterr(),
        pyarrow.default_memory_pool().backend_name, logging.getLogger("matplotlib").level, threading.active_count(),
        [each["num_threads"] for each in threadpoolctl.threadpool_info()], repr(matplotlib.rcParams),
    )
threadpoolctl.threadpool_limits(2)
before = state()
from regdiag import *
test(sys.argv[1], "y ~ " + "(" * 90 + "x" + ")" * 90, memory="64M", quiet=True).plot()
assert state() == before, [pair for pair in zip(before, state()) if pair[0] != pair[1]]
assert "click" not in sys.modules and test.__test__ is False
"""


def test_nothing_outlives_a_call(table):
    path = table(y=np.sin(np.arange(50)), x=np.arange(50))
    done = subprocess.run([sys.executable, "-c", SCRIPT, path], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_blas_has_one_thread_until_the_last_call_returns():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    first, second = working_limits(), working_limits()
    with working_limits():
        pass  # loads every BLAS
    with threadpool_limits(2):
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_calls_in_several_threads_agree(wages):
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: regdiag.fit(wages, "wage ~ age + gender").to_dict(), range(8)))
    assert all(report == reports[0] for report in reports)
