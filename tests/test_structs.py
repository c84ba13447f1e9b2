"""The quick `dataclass` behaves as the standard one does."""

import copy
import dataclasses

import pytest

from regdiag import structs


def behaviour(dataclass, options):
    @dataclass(**options)
    class Base:
        text: str = dataclasses.field(compare=False)
        size: int = 1

    @dataclass(**options)
    class Derived(Base):
        more: tuple = ()

    one = Base(text="a")
    others = [one, Base(text="b"), dataclasses.replace(one, size=2), Derived(text="a"), Derived(text="a", more=(1,)), 1]
    distinct = len(set(others)) if Base.__hash__ else None
    return [[each == other for each in others] for other in others], distinct, list(map(repr, others))


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"frozen": True, "eq": False}, {"kw_only": True}])
def test_equality_hashing_and_repr(options):
    assert behaviour(structs.dataclass, options) == behaviour(dataclasses.dataclass, options)


def construction(dataclass, options):
    @dataclass(**options)
    class Base:
        text: str
        items: list = dataclasses.field(default_factory=list)

    @dataclass(**options)
    class Derived(Base):
        size: int = dataclasses.field(default=1, kw_only=True)

        def __post_init__(self):
            self.items.append(self.size)

    outcomes = []
    calls = [((), {"text": "a"}), (("a", [0]), {"size": 2}), ((), {}), (("a", [], 2), {}), (("a",), {"other": 1})]
    for kind in (Derived, Base, Derived):
        for values, named in copy.deepcopy(calls):
            try:
                outcomes.append(dataclasses.astuple(kind(*values, **named)))
            except TypeError:
                outcomes.append("refused")
    return outcomes


@pytest.mark.parametrize("options", [{}, {"kw_only": True}, {"slots": True}])
def test_arguments_defaults_and_post_init(options):
    assert construction(structs.dataclass, options) == construction(dataclasses.dataclass, options)
