"""Scans, and plans that chain them.

A scan summarises each block and merges neighbouring summaries. A plan is a generator that yields the scans it wants
from the next pass over the data and is sent their results, so a method of several passes reads as straight code:

    mean = (yield from total(lambda block: block.y.sum())) / n
    squares = yield from total(lambda block: ((block.y - mean) ** 2).sum())

Plans run `together` share their passes.
"""

import operator
import sys
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar, overload

import numpy as np
from msgspec import Struct

from regdiag.errors import Undefined

S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")


class Scan(Struct, Generic[S], frozen=True):
    summarise: Callable[[Any], S]
    merge: Callable[[S, S], S]
    """Associative. It is always given an earlier and a later summary, and may reuse the earlier one."""


Plan: TypeAlias = Generator[list[Scan[Any]], list[Any], T]

BUDGET: Scan[int] = Scan(lambda _: sys.maxsize, min)
"""A Dataset answers this from its runner, without a pass."""


class Mergeable(Protocol):
    def merge(self, later: Self) -> Self: ...


M = TypeVar("M", bound=Mergeable)


def scan(summarise: Callable[[Any], S], merge: Callable[[S, S], S]) -> Plan[S]:
    summaries: list[S] = yield [Scan(summarise, merge)]
    return summaries[0]


def summary(summarise: Callable[[Any], M]) -> Plan[M]:
    return scan(summarise, lambda earlier, later: earlier.merge(later))


def total(summarise: Callable[[Any], S]) -> Plan[S]:
    return scan(summarise, operator.add)


def known(value: T) -> Plan[T]:
    """A plan that needs no pass."""
    yield from ()
    return value


def attempt(plan: Plan[T]) -> Plan[T | Undefined]:
    """Return an `Undefined` instead of raising it, so that the plans running beside this one go on."""
    try:
        return (yield from plan)
    except Undefined as reason:
        return reason


def ignoring_float_errors(plan: Plan[T]) -> Plan[T]:
    """Run a plan and its scans without numpy's warnings.

    A `with np.errstate` around a yield would also silence whatever runs while the plan waits.
    """
    summaries: Any = None
    while True:
        try:
            scans = _quietly(plan.send, summaries)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        summaries = yield [Scan(partial(_quietly, asked.summarise), partial(_quietly, asked.merge)) for asked in scans]


def _quietly(function: Callable[..., T], *arguments: Any) -> T:
    with np.errstate(all="ignore"):
        return function(*arguments)


def all_of(plans: Sequence[Plan[T]]) -> Plan[list[T]]:
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(plans)))
    waiting: dict[int, list[Scan[Any]]] = {}
    while answers:
        for index, answer in answers.items():
            try:
                waiting[index] = plans[index].send(answer)
            except StopIteration as finished:
                results[index] = finished.value
        # A plan that asks for the budget is answered first, or it would miss the others' pass.
        early = [index for index, scans in waiting.items() if scans and all(asked is BUDGET for asked in scans)]
        wanted = {index: waiting.pop(index) for index in early or sorted(waiting)}
        summaries = iter((yield [asked for scans in wanted.values() for asked in scans]) if wanted else ())
        answers = {index: [next(summaries) for _ in scans] for index, scans in wanted.items()}
    return [results[index] for index in range(len(plans))]


@overload
def together(first: Plan[S], second: Plan[T], /) -> Plan[tuple[S, T]]: ...
@overload
def together(first: Plan[S], second: Plan[T], third: Plan[U], /) -> Plan[tuple[S, T, U]]: ...
def together(*plans: Plan[Any]) -> Plan[tuple[Any, ...]]:
    return tuple((yield from all_of(plans)))


class Shared(Generic[T]):
    """A plan that runs once, however many others wait for it."""

    def __init__(self, plan: Plan[T]) -> None:
        self._unstarted: Plan[T] | None = plan
        self._outcome: list[T | Undefined] = []

    def result(self) -> Plan[T]:
        if self._unstarted:
            plan, self._unstarted = self._unstarted, None
            self._outcome.append((yield from attempt(plan)))
        while not self._outcome:
            yield []
        if isinstance(outcome := self._outcome[0], Undefined):
            raise outcome
        return outcome
