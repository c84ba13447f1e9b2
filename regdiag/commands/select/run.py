"""The `select` command."""

from regdiag.commands.select.coefficients import describe_coefficients
from regdiag.commands.select.document import search_fields
from regdiag.commands.select.grid import model_table
from regdiag.commands.select.screen import agreement, how_found, step_table
from regdiag.commands.shared.describing import rows_fact
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.design.sample import Sample
from regdiag.figures import Figure
from regdiag.formatting import listing
from regdiag.language.syntax import fields_in
from regdiag.options import SelectOptions
from regdiag.prediction.saving import with_predictor
from regdiag.report import Notice, Report, Section, Snippet
from regdiag.selection.agreement import second_opinions
from regdiag.selection.criteria import TITLES
from regdiag.selection.search import Search, search
from regdiag.selection.settings import DEFAULT_ALPHA, DEFAULT_TOP, SearchSettings


def run(data: Data, options: SelectOptions, workspace: Workspace) -> Report:
    """Search among the formula's terms, and report the best models."""
    request = Request(data, options)
    settings = SearchSettings(
        method=options.method,
        criterion=options.chosen_criterion,
        keep=options.keep,
        folds=options.folds,
        focus=options.focus,
        lambda_=options.lambda_,
        alpha=options.alpha or DEFAULT_ALPHA,
        top=options.top or DEFAULT_TOP,
        estimator=request.estimator,
    )
    sample = workspace.load(
        data,
        request.model_text(folds=options.fold_column, candidates=options.candidate),
        request.reading,
        options.chunk_rows,
    )
    choice = request.estimator.covariance
    found = search(sample, settings, choice, request.seed)
    result = found.result
    opinions = second_opinions(found, choice)
    fitted = describe_coefficients(sample, found, request)
    formula = result.selected.formula
    sections: list[Section] = [
        Snippet("Best single model" if result.average else "Selected", formula),
        how_found(found),
        *model_table(found),
        *step_table(found),
        *agreement(opinions, result.selected, settings.alpha),
        *fitted.sections,
    ]
    if not found.keeps_only_effects:
        sections.append(Snippet("Next", request.suggest("test", formula, alpha=None)))
    figures: list[Figure] = []
    if workspace.wants_figures:
        from regdiag.commands.select.figures import select_figures

        figures = select_figures(found)
    rows = rows_fact(sample)
    search_name = settings.method + ("" if settings.method == "gts" else f" by {TITLES[settings.criterion]}")
    document, withheld = {**fitted.opening, **search_fields(found, opinions), "coefficients": fitted.records}, None
    if fitted.predictor and workspace.wants_saved_fit:
        document["vcov"] = None
        document, withheld = with_predictor(document, fitted.predictor(), request.reading, keep_history=False)
    return Report(
        "select",
        request.options.formula,
        [rows, search_name, *fitted.facts],
        document,
        sections,
        "models",
        [*fitted.warnings, *result.warnings, *_cautions(sample, found)],
        figures,
        withheld=withheld,
    )


def _cautions(sample: Sample, found: Search) -> list[Notice]:
    selected, model_text = found.result.selected, sample.design.spec.model_text
    cautions = []
    if selected.undefined:
        message = f"The selected model has no {TITLES[found.settings.criterion]}: {selected.undefined}."
        cautions.append(Notice("score-undefined", message))
    equation = selected.space.equation_of(selected.terms)
    needed = {
        field.name for field in fields_in(equation.response, *equation.predictors, *sample.design.spec.slope_variables)
    }
    needed.update(
        filter(None, [model_text.weights, model_text.time, model_text.unit, model_text.strata, *model_text.clusters])
    )
    needed.update(field.name for term in sample.design.spec.absorbed for field in term)
    if spared := [
        name for name, rows in dict(sample.row_counts.missing_by_column).items() if rows and name not in needed
    ]:
        message = (
            f"Every model left out the rows that lack {listing(spared, conjunction='or')}. "
            "Fitted on its own, the selected formula may use more rows and so differ."
        )
        cautions.append(Notice("rows-differ", message))
    if not found.result.average:
        message = "The same rows chose this model, so p-values for it are too small and its intervals too narrow."
        cautions.append(Notice("post-selection", message))
    return cautions
