"""A column named a:b that the data lack holds the combinations of a and b, as labels such as 'north:2020'."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from regdiag.numerics.arrow import text
from regdiag.records import replace
from regdiag.sources.frame import ColumnType, Field, Frame, Kind, Loaded, Role


def parts_of(name: str) -> list[str]:
    """The columns that a name would combine, or only itself."""
    parts = [part.strip().strip("`") for part in name.split(":")]
    return parts if all(parts) else [name]


class Combinations(Struct, frozen=True):
    parts: Mapping[Field, Sequence[Field]]

    @classmethod
    def of(cls, fields: Sequence[Field]) -> "Combinations":
        return cls({field: [Field(part, Role.GROUP) for part in parts_of(field.name)] for field in fields})

    def to_load(self, fields: Sequence[Field]) -> list[Field]:
        """What these fields are made from."""
        return [part for field in fields for part in self.parts.get(field, [field])]

    def added_to(self, loaded: Loaded) -> Loaded:
        types = {
            field: ColumnType(Kind.NUMBER if field.role is Role.LAST_DIGITS else Kind.TEXT) for field in self.parts
        }
        return replace(loaded, frames=loaded.frames.map(self.in_frame), types=loaded.types | types)

    def in_frame(self, frame: Frame) -> Frame:
        columns = dict(frame.columns)
        for field, parts in self.parts.items():
            # Without the escapes, 'a:b' and 'c' would be the group of 'a' and 'b:c'.
            labels = [
                pc.replace_substring(pc.replace_substring(columns[part], "\\", "\\\\"), ":", "\\:") for part in parts
            ]
            is_digits = field.role is Role.LAST_DIGITS
            columns[field] = (
                np.full(len(frame), np.nan) if is_digits else pc.binary_join_element_wise(*labels, text(":"))
            )
        return Frame(columns, frame.rows)
