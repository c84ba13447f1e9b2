"""How often each test and each verdict raises a false alarm, and how often it finds a real fault."""

from collections import Counter

import numpy as np
from simulation import LAWS, generator, print_table, request, settings, workspace

from regdiag.diagnostics.battery import Wishes
from regdiag.diagnostics.catalogue import CATALOGUE
from regdiag.workflows.test import run_test

SIZES = (50, 200, 1_000)
ERRORS = (*LAWS, "unequal")
VERDICTS = ("any", "form", "variance", "independence", "stability", "influence")

VERDICT_RUNS, ALARM_RUNS, POWER_RUNS = 1_000, 400, 100
# At 1,000 rows these take ten times as long as all the rest, so they get a fifth of the runs.
COSTLY = ("zheng", "durbin-watson")

OWN_FAULTS = {"box-cox": "log", "arch": "arch", "hypothesis": "coefficients", "added": "coefficients"}


def draw(random, n, errors, fault=""):
    """y = 20 + x + z + e, which is positive for the sake of Box-Cox."""
    x, z, w = random.standard_normal((3, n))
    z, time = (x + 3**0.5 * z) / 2, np.arange(n) / n
    e = LAWS.get(errors, LAWS["normal"])(random, n)
    if errors == "unequal":
        e *= np.exp(x / 2 - 1 / 4)
    elif errors == "drifting":
        e *= 0.5 + time
    elif errors == "unequal, drifting":
        e *= np.exp(x / 2 - 1 / 4) * (0.5 + time)
    if fault == "variance":
        e *= np.exp(x / 5)
    elif fault == "arch":
        for i in range(1, n):
            e[i] *= (0.7 + 0.3 * e[i - 1] ** 2) ** 0.5
    elif fault == "independence" or errors == "autocorrelated":
        for i in range(1, n):
            e[i] += (0.25 if fault else 0.5) * e[i - 1]
    extra = {"form": 0.2 * x**2, "stability": 0.5 * (time >= 0.5), "coefficients": 0.2 * (x + w)}.get(fault, 0)
    y = np.exp((x + z + e) / 8) if fault == "log" else 20 + x + z + e + extra
    return {"y": y, "x": x, "z": z, "w": w, "t": np.arange(n)}


def reports(seed, runs, n, errors, fault, options, wishes):
    random, asked = generator(seed, n, errors, fault), request(f"test data y~x+z {options}")
    return (run_test(asked, workspace(data=draw(random, n, errors, fault)), wishes) for _ in range(runs))


def rejections(seed, runs, n, errors, names, fault=""):
    """The percentage of runs in which each test's plain p is below 0.05."""
    batches = {}
    for name in names:  # beside --add, the moment test would take its moments from there
        batches.setdefault((name in COSTLY and n >= 1_000, name == "added"), []).append(name)
    rates = {}
    for (is_costly, adds), batch in batches.items():
        wishes = Wishes(
            batch,
            hypothesis="x = 1" if "hypothesis" in batch else None,
            break_after=str(n // 2) if "chow" in batch else None,
        )
        options = "--add w" if adds else "--on x" * ("goldfeld-quandt" in batch)
        count = -(-runs // 5) if is_costly else runs
        found = reports(seed, count, n, errors, fault, options, wishes)
        rejected = Counter(test["name"] for each in found for test in each.document["tests"] if test["reject"])
        rates |= {name: 100 * rejected[name] / count for name in batch}
    return rates


def is_true(name, errors):
    """Whether the test's null hypothesis holds under these errors."""
    assumption = CATALOGUE[name].assumption
    if assumption == "normality":
        return errors == "normal"
    return errors != "unequal" or assumption != "variance" or name == "arch"


def violations(seed, runs, n, errors, options):
    """The percentage of runs in which the gate trips, and in which each assumption is violated."""
    counts = Counter()
    for report in reports(seed, runs, n, errors, "", options, Wishes(fail_on=["violated"])):
        counts.update(each["name"] for each in report.document["assumptions"] if each["status"] == "violated")
        counts["any"] += bool(report.gate)
    unchecked = () if "--time" in options else ("independence", "stability")
    return ["–" if key in unchecked else f"{100 * counts[key] / runs:.1f}" for key in VERDICTS]


def print_verdicts(seed, runs):
    rows = [
        [errors, "yes" if options else "no", f"{n:,}", *violations(seed, runs, n, errors, options)]
        for errors in (*LAWS, "unequal", "drifting", "unequal, drifting", "autocorrelated")
        for options in (("", "--time t") if errors in LAWS else ("--time t",))
        for n in SIZES
    ]
    print_table("Verdicts of `violated`, %", ["errors", "`--time`", "n", *VERDICTS], rows, 2)


def print_remedies(seed, runs):
    rows = [
        [errors, f"`{options}`", f"{n:,}", violations(seed, runs, n, errors, options)[0]]
        for errors, options in (("normal", "--cov hc1"), ("normal", "--cov hc3"), ("unequal", "--fgls log"))
        for n in SIZES
    ]
    print_table("Any verdict of `violated` under a remedy, %", ["errors", "option", "n", "any"], rows, 2)


def print_rates(title, rates, is_shown):
    def cell(name, errors):
        return " / ".join(f"{rates[n, errors][name]:.0f}" for n in SIZES) if is_shown(name, errors) else "–"

    rows = [[f"`{name}`", *(cell(name, errors) for errors in ERRORS)] for name in CATALOGUE]
    print_table(f"{title}, % at n = {' / '.join(f'{n:,}' for n in SIZES)}", ["test", *ERRORS], rows)


def print_tests(seed, alarm_runs, power_runs):
    rates = {(n, errors): rejections(seed, alarm_runs, n, errors, CATALOGUE) for n in SIZES for errors in ERRORS}
    print_rates("False alarms", rates, is_true)

    faults = {}
    for name, entry in CATALOGUE.items():
        if entry.assumption != "normality":  # whose fault is the errors' law itself
            faults.setdefault(OWN_FAULTS.get(name, entry.assumption), []).append(name)
    for (n, errors), found in rates.items():
        for fault, names in faults.items():
            if is_true(names[0], errors):
                found |= rejections(seed, power_runs, n, errors, names, fault)
    print_rates("Power", rates, lambda name, errors: CATALOGUE[name].assumption != "normality" or errors != "normal")


if __name__ == "__main__":
    chosen = settings(__doc__)
    verdict_runs, *test_runs = (max(1, round(runs * chosen.scale)) for runs in (VERDICT_RUNS, ALARM_RUNS, POWER_RUNS))
    print_verdicts(chosen.seed, verdict_runs)
    print_remedies(chosen.seed, test_runs[0])
    print_tests(chosen.seed, *test_runs)
