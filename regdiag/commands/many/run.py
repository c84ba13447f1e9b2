"""A set of models, from one read of the data to its report. The statistics are imported during that read."""

from typing import TYPE_CHECKING

from regdiag.commands.many.baselines import Baselines
from regdiag.commands.many.formulas import NamedFormula, named_formulas, refuse_too_many, with_dot_spelt, with_variants
from regdiag.commands.many.groups import Groups, group_field
from regdiag.commands.many.new_rows import NewRowsByGroup, opened_once
from regdiag.commands.many.sharing import SharedColumns
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace, name_of
from regdiag.design.mask import Mask
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import bound, fields_to_load
from regdiag.design.spec import ModelText
from regdiag.options import ManyOptions, TestOptions
from regdiag.records import replace
from regdiag.report import Report
from regdiag.sources.frame import Kind, Role

if TYPE_CHECKING:
    from regdiag.commands.many.expansion import Expansion
    from regdiag.commands.many.members import Member


def run_many(data: Data, options: ManyOptions, workspace: Workspace, new: Data | None) -> Report:
    """The report of `fit` or `test` on a set of models."""
    formulas = with_variants(named_formulas([options.formula, *options.other_formulas]), options.estimator.variants)
    refuse_too_many(len(formulas))

    asked = options
    has_grs = isinstance(options, TestOptions) and options.names_grs
    if isinstance(options, TestOptions) and has_grs:
        from regdiag.commands.many.intercepts import grs_record, require_one_system, without_grs

        require_one_system(options, has_new=new is not None)
        options = without_grs(options)
    workspace.runner.import_meanwhile("regdiag.commands.many.summing_up")
    run, formulas = _expansion(data, options, formulas, workspace, new)
    from regdiag.commands.many.summing_up import set_report

    def members_of(run: "Expansion") -> "list[Member]":
        return list(run.windows(formulas) if options.has_windows else run.members(formulas))

    members, before = members_of(run), run.baselines
    if common := before.common():
        run.shared.put_first(common)
        members = members_of(run := replace(run, baselines=Baselines()))
    run.warnings.extend(run.baselines.notices(before))
    run.warnings.extend(run.warnings_across(formulas, members))
    tests = []
    if has_grs and not all(member.error for member in members):
        tests = [grs_record(run.request(formulas[0], None), [formula.text for formula in formulas[1:]], workspace)]
    times = [held for field, held in run.shared.loaded.types.items() if field.role is Role.TIME]
    has_dates = any(held.kind is Kind.DATE for held in times)
    return set_report(Request(data, asked), members, run.warnings, workspace, tests, has_dates=has_dates)


def _expansion(
    data: Data, options: ManyOptions, formulas: list[NamedFormula], workspace: Workspace, new: Data | None
) -> tuple["Expansion", list[NamedFormula]]:
    """Read the data. The formulas come back with any '.' spelt out."""

    def model_text(formula: NamedFormula) -> ModelText:
        return Request(data, options.single(formula.text)).model_text(added=getattr(options, "add", None))

    reading = Request(data, options).reading
    names = [name for formula in formulas for name in ParsedFormula(model_text(formula)).header_names]
    source = workspace.open(data, [*dict.fromkeys(names), *filter(None, [options.by])], reading)
    formulas = [with_dot_spelt(formula, model_text(formula), source, options.by) for formula in formulas]
    specs = [bound(ParsedFormula(model_text(formula)), source) for formula in formulas]
    fields = [field for spec in specs for field in fields_to_load(spec)]
    workspace.runner.import_meanwhile("regdiag.commands.many.expansion")
    shared = SharedColumns(source, [*fields, *map(group_field, filter(None, [options.by]))], workspace.runner)
    from regdiag.commands.many.expansion import Expansion

    groups = Groups(options.by, shared, specs) if options.by else None
    models = len(formulas) * (len(groups.names) if groups else 1)
    refuse_too_many(models)

    is_sliced = bool(groups) or options.has_windows
    wants_saved_fit = workspace.wants_saved_fit and not is_sliced
    quiet = replace(workspace, wants_figures=False, wants_saved_fit=wants_saved_fit, models=models)
    later: Data | NewRowsByGroup | None = None
    if new is not None and options.by:
        column, opened = group_field(options.by), workspace.open(new, [options.by], reading)
        later = NewRowsByGroup(opened, column, shared.loaded.types[column].kind, workspace.runner)
    elif new is not None:
        later = opened_once(new, reading, workspace)
    run = Expansion(
        name_of(data), options, quiet, source, shared, groups, later, [*(groups.warnings if groups else ())]
    )
    if groups and groups.stand_alone and not any(field.lag for field in specs[0].all_fields):
        run.note_absent_labels(Mask(specs[0]))
    return run, formulas
