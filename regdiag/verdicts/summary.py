"""What the verdicts come to. It is drawn from them alone, so that it cannot contradict them."""

from collections.abc import Sequence

from regdiag.options import ModelOptions
from regdiag.phrasing import listing
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.normality import FEW_DF
from regdiag.verdicts.verdict import Verdict

_OF_THE_ESTIMATES = ("form", "stability", "stationarity", "influence", "instruments")


def conclusion(verdicts: Sequence[Verdict], model: ModelUnderTest, asked: ModelOptions) -> str:
    """`model` is the one that was judged, which may have a time that the user left out."""
    status = {each.name: each.status for each in verdicts}
    is_biased = model.spec.equation.has_lagged_response  # beside which autocorrelation is a fault of the estimates
    violated = [name for name, each in status.items() if each == "violated"]
    serious = [name for name in violated if name in _OF_THE_ESTIMATES or (is_biased and name == "independence")]
    parts = [] if model.options.time == asked.time else [f"The rows were judged in the order of {model.options.time}."]
    if serious:
        return " ".join(
            [*parts, f"Do not trust these estimates: see {listing(serious)}. Robust errors would not repair them."]
        )
    if unchecked := [name for name in ("form", "influence") if status.get(name) == "not_checked"]:
        parts.append(f"With {listing(unchecked)} not checked, nothing can be said for the estimates.")
    elif doubts := [name for name in _OF_THE_ESTIMATES if status.get(name) == "caution"]:
        parts.append(f"No fault was found that overturns the estimates, but see {listing(doubts)}.")
    else:
        parts.append("No fault was found in the estimates.")
    if violated:
        parts.append(f"Their errors and intervals cannot be trusted: see {listing(violated)}.")
    elif status.get("independence") == "not_checked":
        parts.append("Their errors take the rows to be independent.")
    if model.subsample.fit.df_residual < FEW_DF:
        parts.append("With so few rows, most faults would go unseen.")
    if asked.has("instrument"):
        parts.append("No check can show that every instrument is unrelated to the error.")
    else:
        parts.append("No check here can detect an omitted cause or reverse causation.")
    return " ".join(parts)
