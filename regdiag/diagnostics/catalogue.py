"""Every test, and the models that it applies to."""

from regdiag.diagnostics.censored import censored_normality, censored_variance
from regdiag.diagnostics.diagnostic import Diagnostic, Variant
from regdiag.diagnostics.form.box_cox import box_cox
from regdiag.diagnostics.form.calibration import hosmer_lemeshow, spiegelhalter
from regdiag.diagnostics.form.conditional_moment import conditional_moment
from regdiag.diagnostics.form.glm import added_to_link, dispersion, link_reset
from regdiag.diagnostics.form.hausman import NOT_THE_OTHER_HAUSMAN_TESTS, hausman
from regdiag.diagnostics.form.reset import reset, reset_robust
from regdiag.diagnostics.form.squares import squares
from regdiag.diagnostics.form.zheng import zheng
from regdiag.diagnostics.hypotheses import added, hypothesis
from regdiag.diagnostics.independence.breusch_godfrey import breusch_godfrey
from regdiag.diagnostics.independence.durbin_watson import durbin_watson
from regdiag.diagnostics.independence.ljung_box import ljung_box
from regdiag.diagnostics.instruments.anderson_rubin import anderson_rubin
from regdiag.diagnostics.instruments.forms import added_exogenous, pagan_hall, pagan_hall_fitted, pesaran_taylor
from regdiag.diagnostics.instruments.serial import cumby_huizinga
from regdiag.diagnostics.instruments.validity import first_stage, sargan, wu_hausman
from regdiag.diagnostics.needs import (
    BINARY,
    CENSORED,
    COUNTS,
    EFFECTS,
    FAMILY,
    FIXED_DISPERSION,
    INSTRUMENTS,
    LEAST_SQUARES,
    NO_FAMILY,
    NO_INSTRUMENTS,
    PANEL,
    RESIDUAL_SIZES,
    SINGLE_SERIES,
    TIME,
    unless_random,
)
from regdiag.diagnostics.normality.jarque_bera import jarque_bera
from regdiag.diagnostics.normality.shapiro_wilk import shapiro_wilk
from regdiag.diagnostics.panel.dependence import pesaran_cd
from regdiag.diagnostics.panel.effects import mundlak, unit_effects
from regdiag.diagnostics.panel.pre_trends import pre_trends
from regdiag.diagnostics.panel.serial import wooldridge
from regdiag.diagnostics.stability.bai_perron import bai_perron
from regdiag.diagnostics.stability.chow import chow
from regdiag.diagnostics.stability.cusum import cusum
from regdiag.diagnostics.stability.sup_f import sup_f
from regdiag.diagnostics.stationarity.adf import adf
from regdiag.diagnostics.stationarity.engle_granger import engle_granger
from regdiag.diagnostics.stationarity.kpss import kpss
from regdiag.diagnostics.variance.arch import arch
from regdiag.diagnostics.variance.breusch_pagan import breusch_pagan, breusch_pagan_1979
from regdiag.diagnostics.variance.goldfeld_quandt import goldfeld_quandt
from regdiag.diagnostics.variance.skedastic_wald import skedastic_wald
from regdiag.diagnostics.variance.white import white, white_original, white_reduced, white_squares

_SERIES = (SINGLE_SERIES, NO_FAMILY)
_SERIES_OF_SIZES = (SINGLE_SERIES, *RESIDUAL_SIZES)
_LEAST_SQUARES_SERIES = (SINGLE_SERIES, *LEAST_SQUARES)

_FORM = (
    Diagnostic(
        reset,
        "RESET",
        "form",
        default=True,
        optional_option="power",
        variants=(
            Variant(INSTRUMENTS, pesaran_taylor, "RESET (Pesaran-Taylor)"),
            Variant(FAMILY, link_reset, "RESET (link test)"),
        ),
    ),
    Diagnostic(reset_robust, "Robust RESET", "form", LEAST_SQUARES, default=True, optional_option="power"),
    Diagnostic(squares, "Added squares", "form", LEAST_SQUARES),
    Diagnostic(conditional_moment, "Conditional moment", "form", LEAST_SQUARES, optional_option="add"),
    Diagnostic(hausman, "Hausman", "form", LEAST_SQUARES, note=NOT_THE_OTHER_HAUSMAN_TESTS),
    Diagnostic(zheng, "Zheng", "form", LEAST_SQUARES, needs_dummies=True),
    Diagnostic(box_cox, "Box-Cox", "form", LEAST_SQUARES),
)
_VARIANCE = (
    Diagnostic(
        breusch_pagan,
        "Breusch-Pagan (Koenker)",
        "variance",
        RESIDUAL_SIZES,
        default=True,
        optional_option="skedastic",
        variants=(Variant(INSTRUMENTS, pagan_hall, "Pagan-Hall"),),
    ),
    Diagnostic(breusch_pagan_1979, "Breusch-Pagan (1979)", "variance", LEAST_SQUARES, optional_option="skedastic"),
    Diagnostic(white, "White", "variance", LEAST_SQUARES, default=True),
    Diagnostic(white_squares, "White (squares only)", "variance", LEAST_SQUARES),
    Diagnostic(
        white_reduced,
        "White (fitted values)",
        "variance",
        RESIDUAL_SIZES,
        default=True,
        variants=(Variant(INSTRUMENTS, pagan_hall_fitted, "Pagan-Hall (fitted values)"),),
    ),
    Diagnostic(white_original, "White (original form)", "variance", LEAST_SQUARES),
    Diagnostic(skedastic_wald, "Skedastic Wald", "variance", LEAST_SQUARES, optional_option="skedastic"),
    Diagnostic(goldfeld_quandt, "Goldfeld-Quandt", "variance", LEAST_SQUARES, needs_dummies=True, required_option="on"),
    Diagnostic(arch, "ARCH", "variance", _SERIES_OF_SIZES, default=True, serial=True, optional_option="lags"),
    Diagnostic(
        dispersion,
        "Dispersion",
        "variance",
        (COUNTS, FIXED_DISPERSION),
        default=True,
        null_hypothesis="the counts' variance is no more than their mean",
    ),
    Diagnostic(
        censored_variance, "Variance (tobit)", "variance", (CENSORED,), default=True, optional_option="skedastic"
    ),
)
_INDEPENDENCE = (
    Diagnostic(
        breusch_godfrey,
        "Breusch-Godfrey",
        "independence",
        _SERIES,
        default=True,
        serial=True,
        optional_option="lags",
        variants=(Variant(INSTRUMENTS, cumby_huizinga, "Cumby-Huizinga"),),
    ),
    Diagnostic(durbin_watson, "Durbin-Watson", "independence", _LEAST_SQUARES_SERIES, needs_dummies=True, serial=True),
    Diagnostic(ljung_box, "Ljung-Box", "independence", _LEAST_SQUARES_SERIES, serial=True, optional_option="lags"),
)
_STABILITY = (
    Diagnostic(sup_f, "Sup-F", "stability", _SERIES, needs_dummies=True, default=True, serial=True),
    Diagnostic(chow, "Chow", "stability", _SERIES, needs_dummies=True, required_option="break_after"),
    Diagnostic(cusum, "OLS-CUSUM", "stability", _SERIES, needs_dummies=True, serial=True),
    Diagnostic(bai_perron, "Bai-Perron", "stability", _SERIES, needs_dummies=True, serial=True),
)
_STATIONARITY = (
    Diagnostic(
        adf,
        "Augmented Dickey-Fuller",
        "stationarity",
        _SERIES,
        default=True,
        serial=True,
        null_hypothesis="the response has a unit root",
    ),
    Diagnostic(
        kpss,
        "KPSS",
        "stationarity",
        _SERIES,
        serial=True,
        null_hypothesis="the response is stationary",
    ),
    Diagnostic(
        engle_granger,
        "Engle-Granger",
        "stationarity",
        _SERIES_OF_SIZES,
        default=True,
        serial=True,
        null_hypothesis="the residuals have a unit root, so the series are not cointegrated",
    ),
)
_NORMALITY = (
    Diagnostic(jarque_bera, "Jarque-Bera", "normality", RESIDUAL_SIZES, default=True),
    Diagnostic(shapiro_wilk, "Shapiro-Wilk", "normality", RESIDUAL_SIZES),
    Diagnostic(censored_normality, "Normality (tobit)", "normality", (CENSORED,), default=True),
)
_INSTRUMENTS = tuple(
    Diagnostic(run, title, "instruments", (INSTRUMENTS,), default=True, null_hypothesis=null)
    for run, title, null in (
        (first_stage, "First stage", "the outside instruments do not predict the endogenous terms"),
        (wu_hausman, "Wu-Hausman", "the listed terms are exogenous, so that least squares would do"),
        (sargan, "Sargan-Hansen", "all the instruments are exogenous"),
        (anderson_rubin, "Anderson-Rubin", "the endogenous terms have no effect"),
    )
)
_PANEL = (PANEL, *LEAST_SQUARES)
_PANELS = (
    Diagnostic(
        unit_effects,
        "Unit effects",
        "independence",
        _PANEL,
        default=True,
        null_hypothesis="the units have no effects of their own",
    ),
    Diagnostic(
        mundlak,
        "Mundlak",
        "form",
        tuple(map(unless_random, _PANEL)),
        default=True,
        null_hypothesis="the units' effects are unrelated to the regressors",
    ),
    Diagnostic(wooldridge, "Wooldridge", "independence", (*_PANEL, TIME), default=True),
    Diagnostic(
        pesaran_cd,
        "Pesaran CD",
        "independence",
        (PANEL, NO_FAMILY, TIME),
        default=True,
        null_hypothesis="the errors of different units are uncorrelated",
    ),
    Diagnostic(
        pre_trends,
        "Pre-trends",
        "parallel-trends",
        (EFFECTS, NO_FAMILY, NO_INSTRUMENTS),
        default=True,
        null_hypothesis="the units moved in parallel before the policy",
    ),
)
_CALIBRATION = (
    Diagnostic(hosmer_lemeshow, "Hosmer-Lemeshow", "calibration", (BINARY,), default=True),
    Diagnostic(spiegelhalter, "Spiegelhalter", "calibration", (BINARY,), default=True),
)
_STATED = (
    Diagnostic(hypothesis, "Wald (hypothesis)", "", required_option="hypothesis"),
    Diagnostic(
        added,
        "Wald (added terms)",
        "",
        required_option="add",
        variants=(
            Variant(INSTRUMENTS, added_exogenous, "Wald (added terms)"),
            Variant(FAMILY, added_to_link, "Wald (added terms)"),
        ),
    ),
)

CATALOGUE = {
    diagnostic.name: diagnostic
    for diagnostic in (
        *_INSTRUMENTS,
        *_FORM,
        *_VARIANCE,
        *_INDEPENDENCE,
        *_PANELS,
        *_STABILITY,
        *_STATIONARITY,
        *_NORMALITY,
        *_CALIBRATION,
        *_STATED,
    )
}

ALIASES = {"koenker": "breusch-pagan"}
