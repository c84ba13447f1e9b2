"""Many responses beside one, rolling windows beside statsmodels, and clustered groups beside fixest.

Times are CPU seconds, the best of three, but fixest runs once. FIXEST_RSCRIPT names an Rscript that has it and
data.table.
"""

import io
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from statsmodels.regression.rolling import RollingOLS

import regdiag

RESPONSES, MONTHS = 49, 1_200
WINDOWS, SIZE = 10_000, 250
GROUP_ROWS, CLUSTERS = 100, 25
FIXEST = """
data <- data.table::fread(commandArgs(TRUE))
fits <- fixest::feols(y0 ~ a + b + c, data, split = ~g, cluster = ~firm, nthreads = 1, lean = TRUE)
cat(sapply(as.list(fits), function(fit) fixest::se(fit)[["a"]]))
"""


def cpu_seconds(work, runs=3):
    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def once():
        start = used()
        work()
        return used() - start

    return min(once() for _ in range(runs))


def returns(random, rows, responses):
    data = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"]).assign(t=np.arange(rows))
    return data.join(pd.DataFrame({f"y{j}": data.a + random.normal(size=rows) for j in range(responses)}))


def responses(random):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        returns(random, MONTHS, RESPONSES).to_csv(file.name, index=False)

        def command(left):
            line = [sys.executable, "-m", "regdiag", "test", file.name, f"{left} ~ a + b + c", "--time", "t"]
            return cpu_seconds(lambda: subprocess.run(line, check=True, capture_output=True))

        return command(f"cbind({', '.join(f'y{j}' for j in range(RESPONSES))})"), command("y0")


def windows(random):
    data = returns(random, WINDOWS + SIZE - 1, 1)

    def ours():
        return regdiag.fit(data, "y0 ~ a + b + c", time="t", window=SIZE).coefficients["std_error"]

    def theirs():
        return RollingOLS.from_formula("y0 ~ a + b + c", data, window=SIZE).fit().bse.dropna()

    np.testing.assert_allclose(ours().to_numpy(), theirs().to_numpy().ravel())
    return cpu_seconds(ours), cpu_seconds(theirs)


def clustered_groups(random, groups):
    data = returns(random, groups * GROUP_ROWS, 1)
    data = data.assign(g=data.t % groups, firm=random.integers(0, CLUSTERS, len(data)))
    printed = {}

    def timed(name, *line, runs=3):
        return cpu_seconds(lambda: printed.update({name: subprocess.check_output(line, text=True)}), runs)

    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.to_csv(file.name, index=False)
        options = ["--by", "g", "--cluster", "firm", "--format", "csv", "--quiet"]
        ours = timed("ours", sys.executable, "-m", "regdiag", "fit", file.name, "y0 ~ a + b + c", *options)
        theirs = timed("theirs", os.environ.get("FIXEST_RSCRIPT", "Rscript"), "-e", FIXEST.strip(), file.name, runs=1)
    errors = pd.read_csv(io.StringIO(printed["ours"])).query("term == 'a'")["std_error"]
    np.testing.assert_allclose(errors, np.array(printed["theirs"].split(), float), rtol=1e-6)
    return ours, theirs


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print("| Job | regdiag | Compared with | Its time | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    for job, peer, (ours, theirs) in [
        (f"`test` of {RESPONSES} responses over {MONTHS:,} months, as a command", "one response", responses(random)),
        (f"{WINDOWS:,} windows of {SIZE} rows, from Python", "`RollingOLS`", windows(random)),
        *(
            (
                f"`fit --by --cluster`, {groups:,} groups of {GROUP_ROWS} rows",
                "fixest",
                clustered_groups(random, groups),
            )
            for groups in (1_000, 10_000)
        ),
    ]:
        print(f"| {job} | {ours:.2f} | {peer} | {theirs:.2f} | {ours / theirs:.2f} |")
