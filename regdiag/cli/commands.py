"""The five commands: what each does, with examples. Their options are declared in `regdiag.options`."""

from regdiag.cli.flags import command

fit = command(
    "fit",
    "Estimate a model.",
    """Estimate a model: coefficients, standard errors, intervals and measures of fit.

    The estimator is least squares unless an option says otherwise. Beside classical standard errors it shows robust
    ones, and says where the two lead to different conclusions. Its JSON output is a saved fit that regdiag predict can
    use without the data.

    Several formulas, or responses as in 'cbind(a, b) ~ x', are shown side by side.
    """,
    examples={
        "With robust errors": "regdiag fit wages.csv 'log(wage) ~ education + gender' --cov hc3",
        "With clustered errors": "regdiag fit grunfeld.parquet 'invest ~ value + capital' --cluster firm",
        "What leaving out a term does": "regdiag fit wages.csv 'log(wage) ~ education + experience' --omit experience",
        "Side by side": "regdiag fit wages.csv 'wage ~ education' 'wage ~ education + age' -o table.tex",
        "Save a fit for regdiag predict": "regdiag fit wages.csv 'wage ~ education' -o model.json",
    },
)

test = command(
    "test",
    "Check whether a model's effects, or its forecasts, hold.",
    """Check whether a model's effects hold, give the right ones if they do not, and say what to run next.

    It checks the form, the errors, influential rows and the research design. A fault is violated if it moves an effect
    or widens its interval by enough to matter, or without --focus if it spoils predictions. A correct model trips
    --fail-on violated in at most 5% of samples, influence included.

    With --new or --holdout it checks forecasts instead. Several formulas, or responses as in 'cbind(a, b) ~ x', give a
    grid of verdicts.
    """,
    examples={
        "One effect": "regdiag test wage-panel.csv 'log_wage ~ union + married + experience' --focus union",
        "The whole model, and then its cure": "regdiag test wages.csv 'wage ~ education + experience' --cure",
        "A time series": "regdiag test us-macro.csv 'diff(unemp) ~ diff(log(realgdp))' --time quarter",
        "Forecasts of held-out rows": "regdiag test wages.csv 'log(wage) ~ education + experience' --holdout 0.3",
        "A hypothesis": "regdiag test wages.csv 'wage ~ education + age' --hypothesis 'education = 5*age'",
        "Stop a build on a violation": "regdiag test wages.csv 'log(wage) ~ education' --fail-on violated",
    },
)

select = command(
    "select",
    "Choose among a model's terms.",
    """Choose among a model's terms, and show the winner as a formula with its runners-up.

    Whole terms move, an interaction enters only with its lower-order terms, and every model is fitted to the same
    rows. A search that is out of reach is refused, and never replaced by a guess.
    """,
    examples={
        "The best of all subsets by BIC": "regdiag select wages.csv 'log(wage) ~ .'",
        "By cross-validation, keeping a term": "regdiag select cement.csv 'heat ~ .' --criterion cv --keep ferrite",
        "General to specific": "regdiag select wages.csv 'log(wage) ~ (education + gender + union)^2' --method gts",
        "Level against log": "regdiag select wages.csv 'wage ~ age' --method compare --candidate 'log(wage) ~ age'",
        "The LASSO and its path": "regdiag select state-crime.csv 'murder ~ .' --id state --method lasso --plot",
    },
)

outliers = command(
    "outliers",
    "Find the rows that move a model.",
    """Find the rows that move a model, and show what changes without them.

    A row is flagged as influential by Cook's distance, as an outlier by the Bonferroni test, or as fixing a coefficient
    if its leverage is 1. Bad rows that hide one another are found by a resistant fit, and flagged as masked. No row is
    ever removed from your data.
    """,
    examples={
        "The most influential rows": "regdiag outliers state-crime.csv 'murder ~ poverty + single' --id state",
        "Without some": "regdiag outliers state-crime.csv 'murder ~ poverty' --id state --without Louisiana,Utah",
        "How few rows overturn a result": "regdiag outliers wages.csv 'wage ~ age' --sensitivity age",
        "Every row's measures": "regdiag outliers wages.csv 'wage ~ education' --rows influence.csv",
    },
)

predict = command(
    "predict",
    "Predict new rows, with intervals.",
    """Predict new rows, with an interval for the mean and a forecast interval for a single outcome.

    Give DATA and a FORMULA, or only a saved fit from regdiag fit -o FILE.json. There is one output row for each new
    row, in order. A row outside the range of the fitted data is marked, and one that cannot be predicted says why.
    """,
    examples={
        "At typed values": "regdiag predict wages.csv 'log(wage) ~ education + gender' --at education=16,gender=female",
        "A forecast": "regdiag predict us-macro.csv 'diff(unemp) ~ lag(diff(unemp))' --time quarter --ahead 4",
        "For skewed errors": "regdiag predict wages.csv 'wage ~ education' --at education=12 --interval empirical",
        "From a saved fit, for a file of rows": "regdiag predict model.json --new wages.csv -o predictions.parquet",
    },
)
