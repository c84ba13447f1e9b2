import math
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from regdiag.engine.threads import Threads
from regdiag.errors import UserError
from regdiag.sources.frame import Field, Frame, Kind, Loaded, Role
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions


@dataclass
class Result:
    """Columns as lists, with None for what is missing. A field is written 'name' or 'name:role'."""

    loaded: Loaded
    frame: Frame

    def __getitem__(self, field):
        values = self.frame.columns[parsed(field)].tolist()
        return [None if isinstance(value, float) and math.isnan(value) else value for value in values]

    def kind(self, field):
        return self.loaded.types[parsed(field)].kind.value

    def order(self, field):
        return self.loaded.types[parsed(field)].order

    @property
    def warnings(self):
        return {notice.code: notice.message for notice in self.loaded.warnings}


def parsed(field):
    name, _, role = field.partition(":")
    return Field(name, Role(role or "value"))


class Reader:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, content, fields="y x", *, expected=None, preview=None, **options):
        """`content` is the text or bytes of a file, or else a path."""
        if isinstance(content, str | bytes):
            (path := self.folder / "data.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        with ExitStack() as cleanup:
            names = [parsed(field).name for field in fields.split()]
            source = open_source(str(path), names, ReadOptions(**options), cleanup)
            return self.load(source, fields, expected=expected, preview=preview)

    def load(self, source, fields, expected=None, preview=None):
        wanted = [parsed(field) for field in fields.split()]
        kinds = None if expected is None else dict(zip(wanted, map(Kind, expected.split()), strict=True))
        with Threads(2, 1 << 30) as runner:
            loaded = source.load(wanted, runner, expected=kinds, preview=preview)
            return Result(loaded, Frame.joined(list(loaded.frames.stream(lambda frame: frame, ""))))

    def column(self, cells, role="value", **options):
        """Read these cells as the column x, with a plain column beside them."""
        content = "y,x\n" + "".join(f'{2**-row:.9e},"{cell}"\n' for row, cell in enumerate(cells))
        return self(content, f"y:number x:{role}", **options)

    def refusal(self, *arguments, **options):
        with pytest.raises(UserError) as caught:
            self(*arguments, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
