"""A model as the user states it: parsed, and tied to the columns of one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from regdiag.errors import UserError
from regdiag.language.binding import CONSTANTS, Binder, check_calls
from regdiag.language.kinds import unwrapped
from regdiag.language.parser import parse_expression, parse_formula, spell_name
from regdiag.language.syntax import ColumnRef, Name, Node, Operation, equality_tests, fields_in, names_in
from regdiag.language.terms import Term, Terms, expand
from regdiag.mentions import option
from regdiag.sources.frame import Field, Role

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

    @property
    def time(self) -> Field | None:
        return None if self.spec.time is None else Field(self.spec.time, Role.TIME)

    @property
    def dates(self) -> Field | None:
        """The times on their own calendar and clock, to compare with a date that the user types."""
        return None if self.spec.time is None else Field(self.spec.time, Role.DATE)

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
        return [*(equation.terms for equation in equations), *filter(None, [self.skedastic, self.enlarged])]

    @property
    def variables(self) -> list[Node]:
        """Those that make up terms. One that is spaced in two ways is there twice, as it has two names."""
        return list({variable.text: variable for terms in self.term_lists for variable in terms.variables}.values())

    @property
    def numbers(self) -> list[Node]:
        """The other expressions, each of which is one column of numbers."""
        responses = [equation.response for equation in (self.equation, *self.candidates)]
        offsets = [offset for terms in self.term_lists for offset in terms.offsets]
        return [*responses, *offsets, *filter(None, [self.on, self.weights])]

    @property
    def expressions(self) -> list[Node]:
        return [*self.numbers, *self.variables, *filter(None, [self.equation.mean])]

    @property
    def used_fields(self) -> list[Field]:
        """A row that lacks any of these is dropped."""
        roles = [*self.clusters, *filter(None, [self.time, self.folds])]
        return list(dict.fromkeys([*fields_in(*self.expressions), *roles]))

    @property
    def all_fields(self) -> list[Field]:
        filtering = fields_in(*filter(None, [self.where]))
        return list(dict.fromkeys([*self.used_fields, *filtering, *self.labels, *filter(None, [self.dates])]))


class Draft:
    """A specification once it is parsed. That needs no data, so a slip of typing is reported at once."""

    def __init__(self, spec: Specification) -> None:
        self._spec = spec
        self._formulas = [
            parse_formula(spec.formula),
            *(parse_formula(text, option("candidate")) for text in spec.candidates),
        ]
        typed = {"where": spec.where, "skedastic": spec.skedastic, "add": spec.added}
        self._options = {name: parse_expression(text, option(name)) for name, text in typed.items() if text is not None}
        trees = [*(side for sides in self._formulas for side in sides), *self._options.values()]
        for tree in trees:
            check_calls(tree)
        if unused := [name for name in spec.parameters if name not in names_in(self._formulas[0][1])]:
            raise UserError(f"{option('start')} names '{unused[0]}', which is not on the right side of the formula.")
        self._serving = [name for name in (spec.weights, *spec.clusters, spec.time, spec.id, spec.folds) if name]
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
        left_out = {resolve(name) for name in (*responses, *self._serving)}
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
            return _bound(expand(right_side, others), binder)

        def equation(text: str, response: Node, right_side: Node) -> Equation:
            if spec.parameters:
                _refuse_response_among([Name("", name) for name in names_in(right_side)], response)
                mean = replace(binder, parameters=spec.parameters).bind(right_side)
                return Equation(text, binder.bind(response), _NO_TERMS, mean)
            _refuse_response_among(expand(right_side, others).variables, response)
            return Equation(text, binder.bind(response), terms_of(right_side))

        texts = (spec.formula, *spec.candidates)
        main, *candidates = [equation(text, *sides) for text, sides in zip(texts, self._formulas, strict=True)]
        enlarged = None
        if added := options.get("add"):
            response, right_side = self._formulas[0]
            _refuse_response_among(expand(added, others).variables, response)
            enlarged = terms_of(added if spec.parameters else Operation("", ("+",), (right_side, added)))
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
        )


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
