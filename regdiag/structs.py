"""A `dataclass` that is quick to define. A run defines some 200, which took a quarter of a small job.

The standard one compiles up to six methods for each class. Here only `__init__` is compiled, the others are closures,
and `frozen` is left to mypy.
"""

import dataclasses
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

__all__ = ["dataclass"]

if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(cls=None, /, *, frozen=False, eq=True, **options):
        if cls is None:
            return partial(dataclass, frozen=frozen, eq=eq, **options)
        cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be made from the signature
        cls = dataclasses.dataclass(cls, repr=False, eq=False, **options)
        cls.__repr__ = vars(cls).get("__repr__", _shown)
        if eq:
            key = attrgetter("__class__.__name__", *(each.name for each in dataclasses.fields(cls) if each.compare))
            cls.__eq__ = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
            cls.__hash__ = vars(cls).get("__hash__", (lambda self: hash(key(self))) if frozen else None)
        return cls

    def _shown(self):
        fields = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self))
        return f"{type(self).__qualname__}({', '.join(fields)})"
