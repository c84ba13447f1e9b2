"""Finding the files, and copying to a plain temporary file whatever cannot be read twice or in pieces."""

import glob
import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from regdiag.errors import UserError, did_you_mean
from regdiag.phrasing import quoted

_TEXT_FILE = re.compile(r"\.(csv|tsv)(\.(gz|bz2|zst))?$", re.IGNORECASE)
_TYPED_FILE = re.compile(r"\.(parquet|pq|feather|arrow)$", re.IGNORECASE)
_CHUNK = 1 << 20


def files_at(location: str) -> list[str]:
    if os.path.isdir(location):
        return _in_folder(location)
    if os.path.exists(location):
        return [location]
    if re.search(r"[*?[]", location):
        if found := [path for path in glob.glob(os.path.expanduser(location), recursive=True) if os.path.isfile(path)]:
            return sorted(found, key=_naturally)
        raise UserError(f"No file matches {quoted(location, 200)}.")
    if "://" in location:
        raise UserError(f"{location} is not a local file. Download it, or pipe it in and give - as the data.")
    neighbours = glob.glob(os.path.join(glob.escape(os.path.dirname(location)), "*"))
    hint = did_you_mean(location, neighbours)
    raise UserError(f"There is no file {quoted(location, 200)}.{hint if hint.endswith('?') else ''}")


def _in_folder(folder: str) -> list[str]:
    """Spark and its like keep their bookkeeping under names that start with a dot or an underscore."""
    paths = [
        os.path.join(folder, path)
        for path in glob.glob("**", root_dir=folder, recursive=True)
        if not any(part.startswith("_") for part in Path(path).parts) and os.path.isfile(os.path.join(folder, path))
    ]
    text, typed = (sorted(filter(kind.search, paths), key=_naturally) for kind in (_TEXT_FILE, _TYPED_FILE))
    if text and typed:
        raise UserError(
            f"{folder} holds files of two kinds, such as {text[0]} and {typed[0]}. "
            f"Choose with a quoted pattern, such as {os.path.join(folder, '*' + Path(typed[0]).suffix)!r}."
        )
    if not text and not typed:
        raise UserError(f"The folder {folder} holds no CSV or Parquet files.")
    return text or typed


def _naturally(path: str) -> tuple[list[int | str], str]:
    """Puts part-2 before part-10."""
    return [int(run) if index % 2 else run for index, run in enumerate(re.split(r"([0-9]+)", path))], path


@contextmanager
def reading(name: str, what: str = "", *faults: type[Exception]) -> Iterator[None]:
    """Turn what a library raises on a bad file into an error that names the file."""
    try:
        yield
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
            self._file = cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="regdiag-", buffering=0))  # noqa: SIM115
        self.path = self._file.name

    def write(self, data: bytes) -> None:
        with self._writing():
            while data:
                data = data[self._file.write(data) :]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"Cannot make a temporary copy of {self._name}: {error.strerror}. Point TMPDIR at a folder with room."
            ) from None


def spooled(stream: Any, name: str, cleanup: ExitStack) -> str:
    spool = Spool(name, cleanup)
    # `read` would wait for a full chunk from a pipe, deaf to Ctrl-C.
    while data := stream.read1(_CHUNK):
        spool.write(data)
    return spool.path


def decompressed(path: str, codec: str, name: str, cleanup: ExitStack) -> str:
    with reading(name, codec), pa.input_stream(path, compression=codec) as stream:
        return spooled(stream, name, cleanup)


def recoded(path: str, encoding: str, name: str, cleanup: ExitStack) -> str:
    spool = Spool(name, cleanup)
    try:
        with open(path, "rb") as file, io.TextIOWrapper(file, encoding, newline="") as stream:
            while text := stream.read(_CHUNK):
                spool.write(text.encode())
    except LookupError:
        raise UserError(f"--encoding {quoted(encoding)} is unknown. Common ones are cp1252 and utf-16.") from None
    except UnicodeError:
        raise UserError(f"{name} is not {encoding} text. Try another --encoding.") from None
    return spool.path


def not_utf8(place: str) -> UserError:
    return UserError(f"{place} is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16.")
