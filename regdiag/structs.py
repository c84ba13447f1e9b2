"""A `dataclass` that is quick to define. A run defines some 200, which took a quarter of a small job.

The standard one compiles up to six methods for each class. Here only `__init__` is compiled, when it is first
called. The others are closures, and `frozen` is left to mypy.
"""

import dataclasses
from dataclasses import MISSING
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
        cls = dataclasses.dataclass(cls, init=False, repr=False, eq=False, **options)
        cls.__init__ = vars(cls).get("__init__") or _first_init(cls)
        cls.__repr__ = vars(cls).get("__repr__", _shown)
        if eq:
            key = attrgetter("__class__.__name__", *(each.name for each in dataclasses.fields(cls) if each.compare))
            cls.__eq__ = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
            cls.__hash__ = vars(cls).get("__hash__", (lambda self: hash(key(self))) if frozen else None)
        return cls

    def _first_init(cls):
        def first_init(self, /, *values, **named):
            cls.__init__ = _compiled_init(cls)
            cls.__init__(self, *values, **named)

        return first_init

    def _compiled_init(cls):
        fields = {each.name: each for each in dataclasses.fields(cls)}
        positional, keywords, body = ["self"], [], []
        for name, each in fields.items():
            has_factory = each.default_factory is not MISSING
            default = f"=_fields[{name!r}].default" if has_factory or each.default is not MISSING else ""
            (keywords if each.kw_only else positional).append(name + default)
            made = f"_fields[{name!r}].default_factory() if {name} is _MISSING else " if has_factory else ""
            body.append(f"self.{name} = {made}{name}")
        body.append("self.__post_init__()" if hasattr(cls, "__post_init__") else "pass")
        parameters = ", ".join([*positional, "*", *keywords] if keywords else positional)
        exec(f"def __init__({parameters}): {'; '.join(body)}", scope := {"_fields": fields, "_MISSING": MISSING})
        return scope["__init__"]

    def _shown(self):
        fields = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self))
        return f"{type(self).__qualname__}({', '.join(fields)})"
