"""Matching the names that a user types with those in a header."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from regdiag.errors import UserError, did_you_mean
from regdiag.formatting import listing, quoted

_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\ufeff", "").strip())


def loosely(name: str) -> str:
    return " ".join(tidy(name).casefold().split())


class Names:
    """The names of one file's columns, by position."""

    def __init__(self, owner: str, header: Sequence[str], index: Collection[int] = ()) -> None:
        """`index` has the positions of columns that name the rows. Those are left out of `columns`."""
        self.owner = owner
        self.header = [tidy(name) for name in header]
        unnamed = [position for position, name in enumerate(self.header) if _INDEX.fullmatch(name)]
        self.index = {*index, *unnamed}
        self.columns = [name for position, name in enumerate(self.header) if name and position not in self.index]
        self._alike: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            if name:
                self._alike.setdefault(loosely(name), []).append(position)
        if "index" not in self._alike:
            if self.header and not self.header[0]:
                self.header[0], self._alike["index"] = "index", [0]
                self.index.add(0)
            elif labels := [at for at in unnamed if at == 0 or not self.header[at].startswith("Unnamed")]:
                self._alike["index"] = labels[:1]

    @property
    def row_labels(self) -> list[str]:
        """The columns of the index, as one would type them."""
        names = (self.header[position] for position in sorted(self.index))
        return list(dict.fromkeys(name if name and not _INDEX.fullmatch(name) else "index" for name in names))

    def find(self, name: str) -> int | None:
        alike = self._alike.get(loosely(name), [])
        found = [position for position in alike if self.header[position] == tidy(name)] or alike
        if len(found) > 1:
            places = listing([str(position + 1) for position in found])
            raise UserError(f"{self.owner} has more than one column {quoted(name)}: columns {places}. Rename one.")
        return found[0] if found else None

    def position(self, name: str) -> int:
        if (position := self.find(name)) is None:
            raise UserError(f"{self.owner} has no column {quoted(name)}.{did_you_mean(name, self.columns)}")
        return position
