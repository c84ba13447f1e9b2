"""A set of models, from one read of the data to its report."""

from dataclasses import replace

from regdiag.commands.many.expansion import Expansion
from regdiag.commands.many.formulas import NamedFormula, named_formulas, refuse_too_many, with_dot_spelt
from regdiag.commands.many.groups import Groups, group_field
from regdiag.commands.many.new_rows import NewRowsByGroup, opened_once
from regdiag.commands.many.sharing import SharedColumns
from regdiag.commands.many.summing_up import set_report
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace, name_of
from regdiag.design.mask import Mask
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import bound, fields_to_load
from regdiag.design.spec import ModelText
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.options import ManyOptions, ModelOptions
from regdiag.report import Report
from regdiag.sources.frame import Kind


def run_many(data: Data, options: ModelOptions, workspace: Workspace, new: Data | None) -> Report:
    """The report of `fit` or `test` on a set of models."""
    assert isinstance(options, ManyOptions)
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    formulas = named_formulas([options.formula, *options.other_formulas])
    refuse_too_many(len(formulas))

    def model_text(formula: NamedFormula) -> ModelText:
        return Request(data, options.single(formula.text)).model_text(added=getattr(options, "add", None))

    names = [name for each in formulas for name in ParsedFormula(model_text(each)).header_names]
    source = workspace.open(data, [*dict.fromkeys(names), *filter(None, [options.by])], Request(data, options).reading)
    formulas = [with_dot_spelt(each, model_text(each), source, options.by) for each in formulas]
    specs = [bound(ParsedFormula(model_text(each)), source) for each in formulas]
    fields = [field for each in specs for field in fields_to_load(each)]
    shared = SharedColumns(source, [*fields, *map(group_field, filter(None, [options.by]))], workspace.runner)
    groups = Groups(options.by, shared, specs) if options.by else None
    models = len(formulas) * (len(groups.names) if groups else 1)
    refuse_too_many(models)

    is_sliced = bool(groups) or options.has_windows
    wants_saved_fit = workspace.wants_saved_fit and not is_sliced
    quiet = replace(workspace, wants_figures=False, wants_saved_fit=wants_saved_fit, models=models)
    reading = Request(data, options).reading
    later: Data | NewRowsByGroup | None = None
    if new is not None and options.by:
        column, opened = group_field(options.by), workspace.open(new, [options.by], reading)
        later = NewRowsByGroup(opened, column, shared.loaded.types[column].kind, workspace.runner)
    elif new is not None:
        later = opened_once(new, reading, workspace)
    run = Expansion(
        name_of(data), options, quiet, source, shared, groups, later, [*(groups.warnings if groups else ())]
    )
    if groups and groups.stand_alone and not any(each.lag for each in specs[0].all_fields):
        run.note_absent_labels(Mask(specs[0]))
    members = list(run.windows(formulas) if options.has_windows else run.members(formulas))
    time = specs[0].time
    has_dates = bool(time and shared.loaded.types[time].kind is Kind.DATE)
    return set_report(Request(data, options), members, run.warnings, workspace, has_dates=has_dates)
