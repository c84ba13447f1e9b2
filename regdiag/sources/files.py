"""Copying to a plain temporary file whatever cannot be read twice or in pieces."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa

from regdiag.errors import UserError
from regdiag.mentions import option

_CHUNK = 1 << 20


@contextmanager
def reading(name: str, what: str = "", *faults: type[Exception]) -> Iterator[None]:
    """Turn what a library raises on a bad file into an error that names the file."""
    try:
        yield
    except UserError:
        raise
    except (OSError, UnicodeError, pa.ArrowException, *faults) as error:
        if isinstance(error, OSError) and error.errno:
            raise UserError(f"Cannot read {name}: {os.strerror(error.errno)}.") from None
        reason = str(error).strip().partition("\n")[0][:160].rstrip(".")
        raise UserError(f"Cannot read {name}{what and ' as ' + what}. Is it cut short or damaged? ({reason})") from None


class Spool:
    """A temporary file that lasts until `cleanup` closes."""

    def __init__(self, name: str, cleanup: ExitStack) -> None:
        self._name = name
        with self._writing():
            # Windows cannot reopen a NamedTemporaryFile that deletes itself.
            descriptor, self.path = tempfile.mkstemp(prefix="regdiag-")
            cleanup.callback(self._remove)
            self._file = cleanup.enter_context(io.FileIO(descriptor, "w"))

    def write(self, data: bytes | pa.Buffer) -> None:
        with self._writing():
            while data:
                data = data[self._file.write(data) :]

    def _remove(self) -> None:
        with suppress(OSError):
            os.remove(self.path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot make a temporary copy of {self._name}: {error.strerror}. Point TMPDIR at a folder with room."
            ) from None


def spooled(stream: Any, name: str, cleanup: ExitStack) -> str:
    """The path of a temporary copy of the stream."""
    spool = Spool(name, cleanup)
    # `read` would wait for a full chunk from a pipe, deaf to Ctrl-C.
    while data := stream.read1(_CHUNK):
        spool.write(data)
    return spool.path


def recoded(path: str, encoding: str, name: str, cleanup: ExitStack) -> str:
    """The path of a temporary copy in UTF-8."""
    spool = Spool(name, cleanup)
    try:
        with open(path, "rb") as file, io.TextIOWrapper(file, encoding, newline="") as stream:
            while text := stream.read(_CHUNK):
                spool.write(text.encode())
    except LookupError:
        raise unknown_encoding(encoding) from None
    except UnicodeError:
        raise UserError(f"{name} is not {encoding} text. Try another {option('encoding')}.") from None
    return spool.path


def unknown_encoding(encoding: str) -> UserError:
    return UserError(f"{option('encoding', encoding)} is unknown. Common ones are cp1252 and utf-16.")


def not_utf8(place: str) -> UserError:
    examples = f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}"
    return UserError(f"{place} is not UTF-8 text. Name its encoding, as in {examples}.")
