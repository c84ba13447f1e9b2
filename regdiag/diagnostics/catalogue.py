"""Every test, one line each."""

from collections.abc import Callable
from dataclasses import dataclass

from regdiag.diagnostics.arch import arch
from regdiag.diagnostics.box_cox import box_cox
from regdiag.diagnostics.breusch_godfrey import breusch_godfrey
from regdiag.diagnostics.breusch_pagan import breusch_pagan, breusch_pagan_1979, skedastic_wald
from regdiag.diagnostics.chow import chow
from regdiag.diagnostics.conditional_moment import conditional_moment
from regdiag.diagnostics.cusum import cusum
from regdiag.diagnostics.durbin_watson import durbin_watson
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.goldfeld_quandt import goldfeld_quandt
from regdiag.diagnostics.hausman import hausman
from regdiag.diagnostics.hypotheses import added, hypothesis
from regdiag.diagnostics.ljung_box import ljung_box
from regdiag.diagnostics.normality import jarque_bera, shapiro_wilk
from regdiag.diagnostics.reset import reset, reset_robust
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.squares import squares
from regdiag.diagnostics.sup_f import sup_f
from regdiag.diagnostics.white import white, white_original, white_reduced, white_squares
from regdiag.diagnostics.zheng import zheng
from regdiag.engine.plans import Plan

_NULLS = {
    "form": "the mean is correctly specified",
    "variance": "the error variance is constant",
    "independence": "the errors are not autocorrelated",
    "stability": "the coefficients are the same throughout",
    "normality": "the errors are normal",
    "": "the stated coefficients, or combinations of them, have the stated values",
}


@dataclass(frozen=True)
class Diagnostic:
    run: Callable[[FittedModel], Plan[TestResult]]
    title: str
    assumption: str
    default: bool = False
    serial: bool = False
    """It reads the rows' order, so without a time it runs only if asked for by name."""
    takes: str = ""
    """An option that it uses."""
    needs: str = ""
    """An option that it cannot run without."""

    @property
    def name(self) -> str:
        return self.run.__name__.replace("_", "-")

    @property
    def null(self) -> str:
        return _NULLS[self.assumption]


CATALOGUE = {
    diagnostic.name: diagnostic
    for diagnostic in (
        Diagnostic(reset, "RESET", "form", default=True, takes="power"),
        Diagnostic(reset_robust, "Robust RESET", "form", default=True, takes="power"),
        Diagnostic(squares, "Added squares", "form"),
        Diagnostic(conditional_moment, "Conditional moment", "form", takes="add"),
        Diagnostic(hausman, "Hausman", "form"),
        Diagnostic(zheng, "Zheng", "form"),
        Diagnostic(box_cox, "Box-Cox", "form"),
        Diagnostic(breusch_pagan, "Breusch-Pagan (Koenker)", "variance", default=True, takes="skedastic"),
        Diagnostic(breusch_pagan_1979, "Breusch-Pagan (1979)", "variance", takes="skedastic"),
        Diagnostic(white, "White", "variance", default=True),
        Diagnostic(white_squares, "White (squares only)", "variance"),
        Diagnostic(white_reduced, "White (fitted values)", "variance", default=True),
        Diagnostic(white_original, "White (original form)", "variance"),
        Diagnostic(skedastic_wald, "Skedastic Wald", "variance", takes="skedastic"),
        Diagnostic(goldfeld_quandt, "Goldfeld-Quandt", "variance", needs="on"),
        Diagnostic(arch, "ARCH", "variance", default=True, serial=True, takes="lags"),
        Diagnostic(breusch_godfrey, "Breusch-Godfrey", "independence", default=True, serial=True, takes="lags"),
        Diagnostic(durbin_watson, "Durbin-Watson", "independence", serial=True),
        Diagnostic(ljung_box, "Ljung-Box", "independence", serial=True, takes="lags"),
        Diagnostic(sup_f, "Sup-F", "stability", default=True, serial=True),
        Diagnostic(chow, "Chow", "stability", needs="break_after"),
        Diagnostic(cusum, "OLS-CUSUM", "stability", serial=True),
        Diagnostic(jarque_bera, "Jarque-Bera", "normality", default=True),
        Diagnostic(shapiro_wilk, "Shapiro-Wilk", "normality"),
        Diagnostic(hypothesis, "Wald (hypothesis)", "", needs="hypothesis"),
        Diagnostic(added, "Wald (added terms)", "", needs="add"),
    )
}

ALIASES = {"koenker": "breusch-pagan"}
