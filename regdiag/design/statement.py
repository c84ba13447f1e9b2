"""A model as the user states it: parsed, and tied to the columns of one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from regdiag.design.instruments import Instruments, sort_instruments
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
from regdiag.language.terms import Term, Terms, expand, label
from regdiag.mentions import option
from regdiag.sources.frame import PERIOD, Field, Role

_NO_TERMS = Terms((), (), False, (), ())


@dataclass(frozen=True)
class Specification:
    """Everything typed that names a column."""

    formula: str
    parameters: tuple[str, ...] = ()
    """If there are any, the formula's right side is an expression in them."""
    where: str | None = None
    time: str | None = None
    id: str | None = None
    weights: str | None = None
    clusters: tuple[str, ...] = ()
    folds: str | None = None
    on: str | None = None
    skedastic: str | None = None
    added: str | None = None
    candidates: tuple[str, ...] = ()
    day_order: str | None = None
    folds_case: bool = False
    unit: str | None = None
    absorb: str | None = None
    instrument: str | None = None
    family: str | None = None
    ar1: bool = False
    """The rows then carry the row before them."""

    @property
    def is_binary(self) -> bool:
        """Whether the response is yes or no."""
        return self.family in ("logit", "probit")


@dataclass(frozen=True)
class Equation:
    text: str
    response: Node
    terms: Terms
    mean: Node | None = None
    """The right side of a free-form nonlinear model, which has no terms."""

    @property
    def predictors(self) -> list[Node]:
        return [*self.terms.variables, *self.terms.offsets, *filter(None, [self.mean])]


@dataclass(frozen=True)
class Statement:
    spec: Specification
    dot: tuple[str, ...]
    equation: Equation
    candidates: tuple[Equation, ...]
    skedastic: Terms | None
    enlarged: Terms | None
    """The formula's terms together with the added ones."""
    where: Node | None
    weights: ColumnRef | None
    on: Node | None
    instruments: Instruments | None = None
    absorbed_terms: tuple[Term, ...] = ()

    @property
    def time(self) -> Field | None:
        return None if self.spec.time is None else Field(self.spec.time, Role.TIME)

    @property
    def dates(self) -> Field | None:
        """The times on their own calendar and clock, to compare with a date that the user types."""
        return None if self.spec.time is None else Field(self.spec.time, Role.DATE)

    @property
    def period(self) -> Field | None:
        """The column behind trend(), which the design counts. It is among `all_fields` only if trend() is used."""
        return None if self.spec.time is None else PERIOD

    @property
    def unit(self) -> Field | None:
        return None if self.spec.unit is None else Field(self.spec.unit, Role.GROUP)

    @property
    def absorbed(self) -> list[tuple[Field, ...]]:
        """The columns of each term of fixed effects."""
        return [tuple(fields_in(*term)) for term in self.absorbed_terms]

    @property
    def absorbed_labels(self) -> list[str]:
        return list(map(label, self.absorbed_terms))

    @property
    def endogenous(self) -> tuple[Term, ...]:
        return self.instruments.endogenous if self.instruments else ()

    @property
    def responses(self) -> list[Node]:
        return [equation.response for equation in (self.equation, *self.candidates)]

    @property
    def clusters(self) -> list[Field]:
        return [Field(name, Role.GROUP) for name in self.spec.clusters]

    @property
    def folds(self) -> Field | None:
        return None if self.spec.folds is None else Field(self.spec.folds, Role.GROUP)

    @property
    def labels(self) -> list[Field]:
        """The first one names the rows."""
        return [Field(name, Role.LABEL) for name in dict.fromkeys([self.spec.id, self.spec.time]) if name is not None]

    @property
    def term_lists(self) -> list[Terms]:
        equations = (self.equation, *self.candidates)
        others = [self.skedastic, self.enlarged, self.instruments.terms if self.instruments else None]
        return [*(equation.terms for equation in equations), *filter(None, others)]

    @property
    def variables(self) -> list[Node]:
        """What may have levels: the parts of terms, and a yes-or-no response. Each spelling of one is listed."""
        found = [variable for terms in self.term_lists for variable in terms.variables]
        return list({each.text: each for each in (found + self.responses if self.spec.is_binary else found)}.values())

    @property
    def numbers(self) -> list[Node]:
        """The other expressions, each of which is one column of numbers."""
        responses = [] if self.spec.is_binary else self.responses
        offsets = [offset for terms in self.term_lists for offset in terms.offsets]
        return [*responses, *offsets, *filter(None, [self.on, self.weights])]

    @property
    def expressions(self) -> list[Node]:
        return [*self.numbers, *self.variables, *filter(None, [self.equation.mean])]

    @property
    def used_fields(self) -> list[Field]:
        """A row that lacks any of these is dropped."""
        effects = [field for term in self.absorbed for field in term]
        roles = [*self.clusters, *effects, *filter(None, [self.time, self.folds, self.unit])]
        return list(dict.fromkeys([*fields_in(*self.expressions), *roles]))

    @property
    def all_fields(self) -> list[Field]:
        filtering = fields_in(*filter(None, [self.where]))
        return list(dict.fromkeys([*self.used_fields, *filtering, *self.labels, *filter(None, [self.dates])]))


class Draft:
    """A specification once it is parsed. That needs no data, so a slip of typing is reported at once."""

    def __init__(self, spec: Specification) -> None:
        self._spec = spec
        for formula in (spec.formula, *spec.candidates):
            refuse_bars(formula)
        self._instrument = [] if spec.instrument is None else _two_sides(spec.instrument)
        self._absorbed = () if spec.absorb is None else _absorbed_terms(spec.absorb)
        self._formulas = [
            parse_formula(spec.formula),
            *(parse_formula(text, option("candidate")) for text in spec.candidates),
        ]
        typed = {"where": spec.where, "skedastic": spec.skedastic, "add": spec.added}
        self._options = {name: parse_expression(text, option(name)) for name, text in typed.items() if text is not None}
        trees = [*(side for sides in self._formulas for side in sides), *self._options.values(), *self._instrument]
        for tree in trees:
            check_calls(tree)
        if unused := [name for name in spec.parameters if name not in names_in(self._formulas[0][1])]:
            raise UserError(f"{option('start')} names '{unused[0]}', which is not on the right side of the formula.")
        effects = [field.name for term in self._absorbed for field in fields_in(*term)]
        serving = (spec.weights, *spec.clusters, spec.time, spec.id, spec.folds, spec.unit, *effects)
        self._serving = [name for name in serving if name]
        named = dict.fromkeys([*names_in(*trees), *self._serving, *filter(None, [spec.on])])
        self._compared = _names_compared_with(self._options["where"]) if spec.where is not None else []
        self.required_names = [name for name in named if name not in spec.parameters and name not in CONSTANTS]

    @property
    def header_names(self) -> list[str]:
        """The names by which to find the header, without those that may be labels whose quotes the shell took."""
        return [name for name in self.required_names if name not in self._compared]

    def dot(self, columns: Sequence[str], resolve: Callable[[str], str | None]) -> tuple[str, ...]:
        """What '.' stands for. A column that is also named keeps the spelling that it was given."""
        responses = names_in(*(response for response, _ in self._formulas))
        outside = set(names_in(*self._instrument)) - set(names_in(*self._instrument[:1]))
        left_out = {resolve(name) for name in (*responses, *self._serving, *outside)}
        as_typed = {resolve(name): name for name in self.required_names}
        return tuple(as_typed.get(column, column) for column in columns if column not in left_out)

    def bind(self, dot: tuple[str, ...], has_column: Callable[[str], bool]) -> Statement:
        spec, options = self._spec, self._options
        if absent := [name for name in self._compared if name in self.required_names and not has_column(name)]:
            raise UserError(
                f"{option('where')}: there is no column '{absent[0]}'. "
                f'If it is a label, write "{absent[0]}" in quotes.'
            )
        binder = Binder(has_column, spec.time, spec.day_order, folds_case=spec.folds_case)
        others = [Name(spell_name(name), name) for name in dot]

        def terms_of(right_side: Node) -> Terms:
            terms = _bound(expand(right_side, others), binder)
            # Fixed effects span the constant, so categories keep their baselines.
            return replace(terms, intercept=True) if self._absorbed else terms

        def bound_response(response: Node) -> Node:
            if spec.is_binary:
                return Call(response.text, OUTCOME, (binder.bind(response, Role.VALUE),), ("x",))
            return binder.bind(response)

        def equation(text: str, response: Node, right_side: Node) -> Equation:
            if spec.parameters:
                mean = replace(binder, parameters=spec.parameters).bind(right_side)
                _refuse_response_among([Name("", field.name) for field in fields_in(mean) if not field.lag], response)
                return Equation(text, bound_response(response), _NO_TERMS, mean)
            _refuse_response_among(expand(right_side, others).variables, response)
            return Equation(text, bound_response(response), terms_of(right_side))

        texts = (spec.formula, *spec.candidates)
        main, *candidates = [equation(text, *sides) for text, sides in zip(texts, self._formulas, strict=True)]
        enlarged = None
        if added := options.get("add"):
            response, right_side = self._formulas[0]
            _refuse_response_among(expand(added, others).variables, response)
            enlarged = terms_of(added if spec.parameters else Operation("", ("+",), (right_side, added)))
        instruments = None
        if self._instrument:
            instruments = sort_instruments(main.response, main.terms, *map(terms_of, self._instrument))
        return Statement(
            spec,
            dot,
            main,
            tuple(candidates),
            terms_of(options["skedastic"]) if "skedastic" in options else None,
            enlarged,
            binder.bind(options["where"]) if "where" in options else None,
            None if spec.weights is None else ColumnRef(spec.weights, Field(spec.weights, Role.NUMBER)),
            None if spec.on is None else binder.bind(Name(spell_name(spec.on), spec.on)),
            instruments,
            self._absorbed,
        )


def _two_sides(text: str) -> list[Node]:
    if "~" not in text:
        raise UserError(f"{option('instrument')} takes endogenous terms ~ outside instruments, as in 'educ ~ nearc4'.")
    sides = list(parse_formula(text, option("instrument")))
    if any(isinstance(node, Dot) for side in sides for node in walk(side)):
        raise UserError(f"{option('instrument')} cannot use '.'. Name its terms.")
    return sides


def _absorbed_terms(text: str) -> tuple[Term, ...]:
    def labels(variable: Node) -> Node:
        match variable:
            case Name(name=name) | Call(function="factor" | "C", arguments=(Name(name=name),)):
                return ColumnRef(spell_name(name), Field(name, Role.GROUP))
        raise UserError(f"{option('absorb')} takes columns, as in 'firm + state:year', and {variable.text} is not one.")

    terms = expand(parse_expression(text, option("absorb")), [Dot(".")])
    if not terms.terms or terms.offsets:
        raise UserError(f"{option('absorb')} takes columns, as in 'firm + state:year'.")
    return tuple(dict.fromkeys(tuple(map(labels, term)) for term in terms.as_typed))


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
