"""How often 95% forecast intervals hold a new outcome."""

import numpy as np
import pyarrow as pa
from simulation import LAWS, generator, print_table, request, settings, workspace

from regdiag.workflows.predict import Wishes, predict_from_data

RUNS, ROWS, NEW_ROWS = 400, 500, 500


def draw(random, n, law, steepness):
    """y = 1 + x + e, for x uniform on 0 to 1 and a variance of exp(steepness · x)."""
    x = random.uniform(size=n)
    return {"x": x, "y": 1 + x + LAWS[law](random, n) * np.exp(steepness * x / 2)}


def misses(seed, runs, law, steepness, options, interval):
    """For every new row of every run: x, and whether y fell below or above its interval."""
    random, asked = generator(seed, law, steepness), request(f"predict data y~x --new new {options}")
    wishes = Wishes("new", (), interval, None, None, None, 0, 0.95, asked.reading, False, False)
    found = []
    for _ in range(runs):
        data, new = draw(random, ROWS, law, steepness), draw(random, NEW_ROWS, law, steepness)
        report = predict_from_data(asked, workspace(data=data, new=new), wishes)
        limits = pa.Table.from_batches(report.export.batches())
        found.append(
            [new["x"], new["y"] < limits["forecast_low"].to_numpy(), new["y"] > limits["forecast_high"].to_numpy()]
        )
    return np.concatenate(found, axis=1)


def print_fifths(seed, runs):
    rows = []
    for name, options in (("OLS", ""), ("`--fgls log`", "--fgls log")):
        x, below, above = misses(seed, runs, "normal", 3, options, "normal")
        rows.append([name, *(f"{100 * (1 - (below + above)[np.floor(5 * x) == j].mean()):.1f}" for j in range(5))])
    print_table("Coverage by fifth of the variance range, %", ["fit", "lowest", "2nd", "3rd", "4th", "highest"], rows)


def print_tails(seed, runs):
    rows = []
    for law in LAWS:
        for interval in ("normal", "empirical"):
            _, *tails = misses(seed, runs, law, 0, "", interval)
            rows.append([law, f"`{interval}`", *(f"{100 * tail.mean():.1f}" for tail in tails)])
    print_table("Misses in each tail, %", ["errors", "`--interval`", "below", "above"], rows, 2)


if __name__ == "__main__":
    chosen = settings(__doc__)
    print_fifths(chosen.seed, max(1, round(RUNS * chosen.scale)))
    print_tails(chosen.seed, max(1, round(RUNS * chosen.scale)))
