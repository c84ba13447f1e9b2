"""How often the verdicts are right, and how often the advice ends in an interval that holds the truth."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scenarios import CORRECT, FAULTY
from simulation import generator, print_table, settings

import regdiag

SCENARIOS = (*CORRECT, *FAULTY)


def violated(report):
    return {each["name"] for each in report["assumptions"] if each["status"] == "violated"}


def trial(scenario, random):
    """Whether a verdict was false, the cause was named, the advice ended well, and the last interval held."""
    data, options = scenario.data(random), {"na": "", **scenario.options}  # a count of 99 is no code here
    report = regdiag.test(data, scenario.formula, **options).to_dict()
    first = violated(report)
    if first:
        report = regdiag.test(data, scenario.formula, cure=True, **options).to_dict()
    # Advice that takes the log of the price has lost its slope.
    price = next((each for each in report["coefficients"] if each["term"] in ("price", "diff(price)")), {})
    holds = price.get("conf_low") is not None and price["conf_low"] <= scenario.truth <= price["conf_high"]
    return bool(first - set(scenario.causes)), set(scenario.causes) <= first, not violated(report), holds


def row(options, place):
    """Scenarios do not pickle, so each process is given a place among them."""
    warnings.simplefilter("ignore")
    scenario = SCENARIOS[place]
    random, runs = generator(options.seed, scenario.description), (200 if scenario.causes else 400) * options.scale
    rates = np.mean([trial(scenario, random) for _ in range(round(runs))], 0)
    false, named, cured, held = (f"{100 * rate:.1f}" for rate in rates)
    causes = ", ".join(f"`{cause}`" for cause in scenario.causes)
    return [scenario.description, *([causes, named, false, cured] if causes else [false]), held]


def main():
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(row, settings(__doc__)), range(len(SCENARIOS))))
    print_table("Correct models, % of runs", ["Correct model", "False alarm", "Covered"], rows[: len(CORRECT)])
    headings = ["Faulty model", "Fault", "Named", "False alarm", "Cured", "Covered"]
    print_table("Faulty models, % of runs", headings, rows[len(CORRECT) :], 2)


if __name__ == "__main__":
    main()
