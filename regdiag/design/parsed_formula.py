"""From the text of a model to its spec: parsed first, and then tied to the columns of one table."""

from collections.abc import Callable, Sequence

from regdiag.design.absorbed_terms import absorbed_terms
from regdiag.design.instruments import sort_instruments
from regdiag.design.spec import Equation, ModelSpec, ModelText
from regdiag.design.trials import share_of
from regdiag.errors import UserError
from regdiag.language.bars import refuse_bars
from regdiag.language.binding import CONSTANTS, Binder, check_calls
from regdiag.language.functions import OUTCOME
from regdiag.language.kinds import unwrapped
from regdiag.language.parser import parse_expression, parse_formula, spell_name
from regdiag.language.syntax import (
    Call,
    ColumnRef,
    Dot,
    Name,
    Node,
    Operation,
    equality_tests,
    fields_in,
    names_in,
    walk,
)
from regdiag.language.terms import Term, Terms, expand
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.sources.combinations import parts_of
from regdiag.sources.frame import Field, Role

_NO_TERMS = Terms((), (), False, (), ())


class ParsedFormula:
    """A model's text once it is parsed. That needs no data, so a slip of typing is reported at once."""

    def __init__(self, model_text: ModelText) -> None:
        self._model_text = model_text
        for formula in (model_text.formula, *model_text.candidates):
            refuse_bars(formula)
        self._instrument = [] if model_text.instrument is None else _two_sides(model_text.instrument)
        self._absorbed = {} if model_text.absorb is None else absorbed_terms(model_text.absorb)
        self._formulas = [
            parse_formula(model_text.formula),
            *(parse_formula(text, option("candidate")) for text in model_text.candidates),
        ]
        typed = {"where": model_text.where, "skedastic": model_text.skedastic, "add": model_text.added}
        self._options = {name: parse_expression(text, option(name)) for name, text in typed.items() if text is not None}
        trees = [*(side for sides in self._formulas for side in sides), *self._options.values(), *self._instrument]
        trees += [slope for slopes in self._absorbed.values() for slope in slopes]
        for tree in trees:
            check_calls(tree)
        if unused := [name for name in model_text.parameters if name not in names_in(self._formulas[0][1])]:
            raise UserError(f"{option('start')} names '{unused[0]}', which is not on the right side of the formula.")
        effects = [field.name for term in self._absorbed for field in fields_in(*term)]
        serving = (
            model_text.weights,
            *model_text.clusters,
            model_text.time,
            model_text.id,
            model_text.folds,
            model_text.unit,
            model_text.strata,
            model_text.random,
            model_text.trials,
            *effects,
        )
        self._serving = [name for name in serving if name]
        named = dict.fromkeys([*names_in(*trees), *self._serving, *filter(None, [model_text.on])])
        self._compared = _names_compared_with(self._options["where"]) if model_text.where is not None else []
        self.required_names = [name for name in named if name not in model_text.parameters and name not in CONSTANTS]

    @property
    def header_names(self) -> list[str]:
        """The names by which to find the header, without those that may be labels whose quotes the shell took."""
        return [name for name in self.required_names if name not in self._compared]

    def dot(self, columns: Sequence[str], resolve: Callable[[str], str | None]) -> tuple[str, ...]:
        """What '.' stands for. A column that is also named keeps the spelling that it was given."""
        responses = names_in(*(response for response, _ in self._formulas))
        outside = set(names_in(*self._instrument)) - set(names_in(*self._instrument[:1]))
        serving = [part for name in self._serving for part in ([name] if resolve(name) in columns else parts_of(name))]
        left_out = {resolve(name) for name in (*responses, *self._serving, *serving, *outside)}
        as_typed = {resolve(name): name for name in self.required_names}
        return tuple(as_typed.get(column, column) for column in columns if column not in left_out)

    def bind(self, dot: tuple[str, ...], has_column: Callable[[str], bool]) -> ModelSpec:
        model_text, options = self._model_text, self._options
        if absent := [name for name in self._compared if name in self.required_names and not has_column(name)]:
            raise UserError(
                f"{option('where')}: there is no column '{absent[0]}'. "
                f'If it is a label, write "{absent[0]}" in quotes.'
            )
        binder = Binder(has_column, model_text.time, model_text.day_order, folds_case=model_text.folds_case)
        others = [Name(spell_name(name), name) for name in dot]

        def terms_of(right_side: Node) -> Terms:
            terms = _bound(expand(right_side, others), binder)
            # Fixed effects span the constant, so categories keep their baselines.
            return replace(terms, intercept=True) if self._absorbed else terms

        def bound_response(response: Node) -> Node:
            if model_text.is_binary:
                return Call(response.text, OUTCOME, (binder.bind(response, Role.VALUE),), ("x",))
            bound = binder.bind(response)
            return bound if model_text.trials is None else share_of(bound, model_text.trials)

        def equation(text: str, response: Node, right_side: Node) -> Equation:
            if model_text.parameters:
                mean = replace(binder, parameters=model_text.parameters).bind(right_side)
                _refuse_response_among([Name("", field.name) for field in fields_in(mean) if not field.lag], response)
                return Equation(text, bound_response(response), _NO_TERMS, mean)
            _refuse_response_among(expand(right_side, others).variables, response)
            return Equation(text, bound_response(response), terms_of(right_side))

        texts = (model_text.formula, *model_text.candidates)
        main, *candidates = [equation(text, *sides) for text, sides in zip(texts, self._formulas, strict=True)]
        enlarged = None
        if added := options.get("add"):
            response, right_side = self._formulas[0]
            _refuse_response_among(expand(added, others).variables, response)
            enlarged = terms_of(added if model_text.parameters else Operation("", ("+",), (right_side, added)))
        instruments = None
        if self._instrument:
            instruments = sort_instruments(main.response, main.terms, *map(terms_of, self._instrument))
        return ModelSpec(
            model_text,
            dot,
            main,
            tuple(candidates),
            terms_of(options["skedastic"]) if "skedastic" in options else None,
            enlarged,
            binder.bind(options["where"]) if "where" in options else None,
            None
            if model_text.weights is None
            else ColumnRef(model_text.weights, Field(model_text.weights, Role.NUMBER)),
            None if model_text.on is None else binder.bind(Name(spell_name(model_text.on), model_text.on)),
            instruments,
            tuple(self._absorbed),
            tuple(tuple(map(binder.bind, slopes)) for slopes in self._absorbed.values()),
        )


def _two_sides(text: str) -> list[Node]:
    if "~" not in text:
        raise UserError(f"{option('instrument')} takes endogenous terms ~ outside instruments, as in 'educ ~ nearc4'.")
    sides = list(parse_formula(text, option("instrument")))
    if any(isinstance(node, Dot) for side in sides for node in walk(side)):
        raise UserError(f"{option('instrument')} cannot use '.'. Name its terms.")
    return sides


def _names_compared_with(condition: Node) -> list[str]:
    return [test.operands[1].name for test in equality_tests(condition) if isinstance(test.operands[1], Name)]


def _refuse_response_among(variables: Sequence[Node], response: Node) -> None:
    if unwrapped(response) in map(unwrapped, variables):
        raise UserError(f"The response, {response.text}, is also among the regressors. Take it out of the right side.")


def _bound(terms: Terms, binder: Binder) -> Terms:
    def bind(variable: Node) -> Node:
        # Backticks tell a column called Intercept from the model's own.
        return binder.bind(
            replace(variable, text="`Intercept`") if variable.text == "Intercept" else variable, Role.VALUE
        )

    variables = {variable: bind(variable) for variable in terms.variables}

    def each(listed: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(tuple(variables[variable] for variable in term) for term in listed)

    offsets = tuple(map(binder.bind, terms.offsets))
    return replace(terms, terms=each(terms.terms), as_typed=each(terms.as_typed), offsets=offsets)
