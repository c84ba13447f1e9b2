"""The fields of the JSON reports, from which `python -m docs.generated` writes regdiag/report.schema.json."""

import json
from typing import Any, Literal, TypedDict
from typing import NotRequired as Maybe

import msgspec

from regdiag.report import SCHEMA_VERSION, Status

Number = float | None  # null where it is undefined


# ---- Every report


class Dropped(TypedDict):
    filtered: int
    missing: int
    zero_weight: int
    singleton: Maybe[int]
    all_zero: Maybe[int]
    separated: Maybe[int]
    always_treated: Maybe[int]


class Data(TypedDict):
    source: str
    rows_read: int
    rows_used: int
    dropped: Dropped
    missing_by_column: dict[str, int]
    where: Maybe[str | None]
    first_time: Maybe[str | None]
    last_time: Maybe[str | None]
    sha256: Maybe[str]


class Absorbed(TypedDict):
    term: str
    levels: int


class Model(TypedDict):
    formula: str
    method: str
    covariance: str
    n: int
    rank: int
    df_resid: int
    aliased: list[str]
    df_inference: int | None
    clusters: list[int]
    hac_lags: int | None
    absorbed: Maybe[list[Absorbed]]
    event: Maybe[str]


class Inference(TypedDict):
    estimate: Number
    std_error: Number
    statistic: Number
    p_value: Number
    conf_low: Number
    conf_high: Number


class Coefficient(Inference):
    term: str
    df: Maybe[Number]
    robust_std_error: Maybe[Number]
    significance_depends: Maybe[bool]
    ratio: Maybe[Number]
    ratio_low: Maybe[Number]
    ratio_high: Maybe[Number]


class Ar1(TypedDict):
    rho: Number
    iterations: int
    gaps: int


class Resistant(TypedDict):
    scale: float
    rows_rejected: list[int]
    rejected: int


class Quantile(TypedDict):
    tau: float
    objective: float


class Random(TypedDict):
    term: str
    levels: int
    std_dev: float
    residual_std_dev: float
    correlation: float


class Notice(TypedDict):
    code: str
    message: str


class Report(TypedDict):
    schema_version: Literal[SCHEMA_VERSION]
    regdiag_version: str
    command: Literal["fit", "test", "select", "outliers", "predict"]
    warnings: list[Notice]


class OneModel(Report):
    name: Maybe[str]
    data: Data
    model: Model
    ar1: Maybe[Ar1]
    resistant: Maybe[Resistant]
    quantile: Maybe[Quantile]
    random: Maybe[Random]


# ---- fit


class Zeros(TypedDict):
    observed: Number
    expected: Number


class Summary(TypedDict):
    log_likelihood: Number
    aic: Number
    bic: Number
    r_squared: Maybe[Number]
    adj_r_squared: Maybe[Number]
    within_r_squared: Maybe[Number]
    sigma: Maybe[Number]
    rss: Maybe[Number]
    f_statistic: Maybe[Number]
    f_p_value: Maybe[Number]
    deviance: Maybe[Number]
    null_deviance: Maybe[Number]
    pseudo_r_squared: Maybe[Number]
    theta: Maybe[Number]
    zeros: Maybe[Zeros]
    censored: Maybe[int]
    auc: Maybe[Number]


class Skedastic(TypedDict):
    form: str
    coefficients: list[Coefficient]
    rows_floored: int
    iterations: int


class Term(TypedDict):
    term: str
    df: int
    df_denominator: Number
    statistic: Number
    p_value: Number


class Omitted(TypedDict):
    term: str
    long: Number
    short: Number
    bias: Number
    std_error_long: Number
    std_error_short: Number
    robustness_value: Number
    shares: dict[str, Number]
    relevant: bool | None
    correlated: bool


class Convergence(TypedDict):
    converged: bool
    iterations: int


class Linearity(TypedDict):
    statistic: Number
    p_value: Number
    draws: int
    rows: int
    cuts: int


class EventPeriod(TypedDict):
    since: int
    estimate: Number
    std_error: Number
    conf_low: Number
    conf_high: Number
    rows: int


class FirstStage(TypedDict):
    term: str
    f_statistic: Number
    partial_r_squared: Number
    effective_f: Number


class Derived(Inference):
    name: str


class Fit(OneModel):
    coefficients: list[Coefficient]
    summary: Summary
    vcov: Maybe[list[list[Number]]]
    skedastic: Maybe[Skedastic]
    terms: Maybe[list[Term]]
    omitted: Maybe[list[Omitted]]
    convergence: Maybe[Convergence]
    linearity: Maybe[Linearity | None]
    first_stage: Maybe[list[FirstStage]]
    event_study: Maybe[list[EventPeriod]]
    estimates: Maybe[list[Derived]]
    marginal_effects: Maybe[list[Coefficient]]
    predictor: Maybe[dict[str, Any]]
    checksum: Maybe[str]


# ---- test


class TestResult(TypedDict):
    name: str
    title: str
    assumption: str | None
    null: str
    statistic: Number
    distribution: str | None
    df: list[Number]
    p_value: Number
    p_adjusted: Number
    reject: bool | None
    details: dict[str, Any]
    skipped: str | None


class Inflation(TypedDict):
    term: str
    vif: Number
    df: int


class Dependency(TypedDict):
    condition_index: Number
    proportions: dict[str, Number]


class Collinearity(TypedDict):
    terms: list[Inflation]
    condition_number: Number
    dependencies: list[Dependency]
    f_without_t: bool


class Influence(TypedDict):
    max_cooks_distance: Number
    row: int | None
    id: str | None


class Assumption(TypedDict):
    name: str
    status: Status
    finding: str
    next_step: str | None
    explained_by: Maybe[str | None]


class Answer(TypedDict):
    estimate: Number
    std_error: Number
    conf_low: Number
    conf_high: Number


class Removal(TypedDict):
    rows_removed: int
    rows: list[int]
    estimate: Number
    p_value: Number


class Benchmark(TypedDict):
    term: str
    r2_focus: Number
    r2_response: Number
    estimate: Number


class OmittedCause(TypedDict):
    partial_r_squared: Number
    robustness_value: Number
    robustness_value_alpha: Number
    benchmarks: list[Benchmark]


class SetsOfControls(TypedDict):
    models: int
    exact: bool
    low: Number
    high: Number
    median: Number
    same_sign: Number


class WithoutClusters(TypedDict):
    low: Number
    high: Number
    column: str
    cluster: str
    estimate: Number
    exact: bool


class WithoutRows(TypedDict):
    sign: Removal | None
    significance: Removal | None


class Robustness(TypedDict):
    omitted: OmittedCause | None
    controls: SetsOfControls | None
    clusters: WithoutClusters | None
    rows: WithoutRows | None


class Effect(TypedDict):
    term: str
    given: Answer
    checked: Answer | None
    status: Literal["holds", "moves", "unknown"]
    reason: str | None
    robustness: Maybe[Robustness]


class Gate(TypedDict):
    fail_on: list[str]
    tripped: bool


class Cure(TypedDict):
    step: int
    assumption: str
    command: str
    finding: str


class NewData(TypedDict):
    source: str
    rows_used: int
    first_time: str | None
    last_time: str | None


class Discrimination(TypedDict):
    auc: Number
    auc_low: Number
    auc_high: Number
    gini: Number
    ks: Number
    brier: Number
    auc_fitted: Maybe[Number]


class CalibrationGroup(TypedDict):
    rows: int
    expected: Number
    observed: Number
    p_value: Number


class Calibration(TypedDict):
    intercept: Number
    slope: Number
    groups: list[CalibrationGroup]


class Shift(TypedDict):
    term: str
    psi: Number
    p_value: Number


class Backtest(TypedDict):
    n: int
    unscored: int
    observed: Maybe[Number]
    expected: Maybe[Number]
    mean_error: Number
    rmse: Number
    mae: Number
    r_squared: Number
    extrapolated: int
    coverage: Maybe[Number]
    coverage_by_fifth: Maybe[list[Number]]
    below: Maybe[int | None]
    above: Maybe[int | None]
    expected_below: Maybe[Number]
    check_loss: Maybe[Number]
    auc: Maybe[Number]
    brier: Maybe[Number]


class Test(OneModel):
    coefficients: list[Coefficient]
    tests: list[TestResult]
    assumptions: list[Assumption]
    conclusion: str
    collinearity: Maybe[Collinearity]
    influence: Maybe[Influence]
    next_steps: Maybe[list[str]]
    gate: Maybe[Gate]
    effects: Maybe[list[Effect]]
    cure: Maybe[list[Cure]]
    cured_effects: Maybe[list[Effect]]
    discrimination: Maybe[Discrimination]
    calibration: Maybe[Calibration]
    backtest: Maybe[Backtest]
    backtest_given: Maybe[Backtest]
    dynamic: Maybe[bool]
    population: Maybe[list[Shift]]
    new_data: Maybe[NewData]
    level: Maybe[Number]
    interval: Maybe[str]


# ---- select


class Search(TypedDict):
    method: str
    criterion: str | None
    models_evaluated: int
    exact: bool
    kept: list[str]
    folds: int | None
    focus: str | None
    alpha: Number


Penalised = TypedDict("Penalised", {"lambda": Maybe[Number]})


class Scored(Penalised):
    terms: list[str]
    k: int
    score: Number


class Selected(Scored):
    formula: str
    undefined: str | None


class Ranked(Selected):
    rank: int
    distance: Number
    weight: Maybe[Number]


class OnPath(Scored):
    coefficients: dict[str, Number]


class Step(TypedDict):
    step: int
    action: Literal["add", "drop"]
    term: str
    score: Number
    p_value: Number


class Agreement(TypedDict):
    name: str
    method: str
    terms: list[str]


class Inclusion(TypedDict):
    term: str
    probability: Number


class Select(OneModel):
    search: Search
    selected: Selected
    models: list[Ranked]
    steps: list[Step]
    agreement: list[Agreement]
    coefficients: list[Coefficient]
    path: Maybe[list[OnPath]]
    inclusion: Maybe[list[Inclusion]]
    vcov: Maybe[None]
    predictor: Maybe[dict[str, Any]]
    checksum: Maybe[str]


# ---- outliers


class Row(TypedDict):
    row: int
    id: str | None
    observed: Number
    fitted: Number
    residual: Number
    standardized: Number
    studentized: Number
    leverage: Number
    cooks_distance: Number
    dffits: Number
    covratio: Number
    p_bonferroni: Number
    dfbetas: dict[str, Number]
    flags: list[str]


class Estimate(TypedDict):
    term: str
    estimate: Number


class Masked(TypedDict):
    rows: list[int]
    count: int
    coefficients: list[Estimate]


class FarCluster(TypedDict):
    conditions: list[str]
    share: float
    p_value: float


class EstimateWithout(Estimate):
    estimate_without: Number
    shift_in_se: Number
    p_value: Number
    p_value_without: Number


class ChangedVerdict(TypedDict):
    name: str
    status: Status
    status_without: Status


class Refit(TypedDict):
    without: list[int]
    coefficients: list[EstimateWithout]
    conclusions_changed: list[str]
    verdicts_changed: list[ChangedVerdict] | None


class Sensitivity(TypedDict):
    term: str
    sign: Removal | None
    significance: Removal | None


class Outliers(OneModel):
    coefficients: list[Coefficient]
    rows: list[Row]
    flagged: int
    refit: Refit | None
    sensitivity: Sensitivity | None
    masked: Maybe[Masked | None]
    far_cluster: Maybe[FarCluster | None]


# ---- predict


class Prediction(TypedDict):
    row: int
    prediction: Number
    std_error: Number
    conf_low: Number
    conf_high: Number
    forecast_std_error: Number
    forecast_low: Number
    forecast_high: Number
    extrapolation: bool | None
    reason: str | None
    id: Maybe[str | None]
    group: Maybe[str | None]
    unit: Maybe[str | None]
    time: Maybe[str | None]
    original_median: Maybe[Number]
    original_mean: Maybe[Number]
    new_level: Maybe[bool]
    original_quantile: Maybe[Number]
    original_low: Maybe[Number]
    original_high: Maybe[Number]


class Predict(OneModel):
    level: Number
    interval: str
    predictions: list[Prediction]


# ---- Many models


class Failed(TypedDict):
    name: str
    error: str


class Many(Report):
    reports: list[Any]
    gate: Maybe[Gate]
    tests: Maybe[list[TestResult]]


def schema() -> str:
    """With one type a line."""
    commands = (Fit, Test, Select, Outliers, Predict)
    (many, failed, report, *singles), types = msgspec.json.schema_components((Many, Failed, Report, *commands))
    types["Many"]["properties"]["reports"]["items"] = {"anyOf": [failed, {"$ref": "#", "required": ["name"]}]}
    by_command = [
        {"if": {"properties": {"command": {"const": command.__name__.lower()}}}, "then": single}
        for command, single in zip(commands, singles, strict=True)
    ]
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A regdiag report",
        "description": "Later releases may add fields without raising schema_version.",
        **report,
        "if": {"required": ["reports"]},
        "then": many,
        "else": {"allOf": by_command},
    }
    return f'{{\n{lines(head, "  ")},\n  "$defs": {{\n{lines(dict(sorted(types.items())), "    ")}\n  }}\n}}\n'


def lines(fields: dict[str, Any], indent: str) -> str:
    return ",\n".join(f"{indent}{json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
