"""The quick `dataclass` behaves as the standard one does."""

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
