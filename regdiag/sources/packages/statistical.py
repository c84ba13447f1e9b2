"""Stata, SPSS and SAS files."""

import codecs
import math
import mmap
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyreadstat

from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.mentions import option
from regdiag.numerics.arrow import from_numpy, positions, texts, to_bools, to_floats
from regdiag.sources.arrow.memory import MemoryTable
from regdiag.sources.arrow.types import labelled
from regdiag.sources.files import reading, unknown_encoding
from regdiag.sources.names import Names
from regdiag.sources.options import ReadOptions
from regdiag.sources.packages.times import sas_times, spss_times, stata_times
from regdiag.sources.table import RawTable
from regdiag.sources.text.records import TextFile

Package = Literal["dta", "sav", "xpt", "sas7bdat"]

_READERS: dict[Package, tuple[str, Callable[..., Any], Callable[[pa.Array, str], pa.Array | None]]] = {
    "dta": ("Stata data", pyreadstat.read_dta, stata_times),
    "sav": ("SPSS data", pyreadstat.read_sav, spss_times),
    "xpt": ("SAS transport data", pyreadstat.read_xport, sas_times),
    "sas7bdat": ("SAS data", pyreadstat.read_sas7bdat, sas_times),
}
_FAULTS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, MemoryError)
_TRANSPORT_RECORD_BYTES = 80
_TRANSPORT_MEMBER = b"HEADER RECORD*******MEMB"


def open_statistical(path: str, name: str, package: Package, options: ReadOptions) -> RawTable:
    """The values that the file itself declares missing are missing."""
    what, reader, times = _READERS[package]
    start = TextFile(path, name).read(0, 80)
    is_unicode = re.match(rb"<stata_dta><header><release>(11[89]|12)", start)
    remedy = f"Name its encoding with {option('encoding', placeholder='NAME')}."
    encoding = _iconv_name(options.encoding)

    def read(columns: Sequence[str] = (), **choices: Any) -> tuple[Any, Any, Callable[[str], str]]:
        """The data, what the file says of them, and what turns their text into what was meant."""
        read_as = partial(reader, path, disable_datetime_conversion=True, **choices)
        with reading(name, what, *_FAULTS), warnings.catch_warnings(action="ignore"):
            try:
                data, about = read_as(encoding=None if is_unicode else encoding, usecols=list(columns) or None)
                return data, about, str
            except (UnicodeError, pyreadstat.ReadstatError) as error:
                if not re.search("encoding|character set|codec", str(error)):
                    raise
                if not is_unicode:
                    raise UserError(f"Cannot decode the text in {name}. {remedy}") from None
            # Stata keeps the bytes of older text. Latin-1 passes them all through, so only those in use need decoding.
            as_bytes = [column.encode().decode("latin-1") for column in columns]
            data, about = read_as(encoding="latin1", usecols=as_bytes or None)
            return data, about, decoded

    def decoded(text: str) -> str:
        for codec in ("utf-8", options.encoding or "utf-8"):
            with suppress(UnicodeError):
                return text.encode("latin-1").decode(codec)
        raise UserError(f"{name} holds text that is not UTF-8, such as {quoted(text)}. {remedy}")

    _, about, decode = read(metadataonly=True, output_format="dict")
    header = list(map(decode, about.column_names))
    if package == "xpt":
        _check_transport(path, name)

    @cache
    def select(columns: tuple[int, ...]) -> pa.Table:
        wanted = [header[position] for position in columns or [0]]
        data, about, decode = read(wanted)

        def column(stored: str) -> pa.Array:
            values, stored_as = data[stored], about.readstat_variable_types[stored]
            labels = about.variable_value_labels.get(stored, {})
            if stored_as == "string":
                words = values if decode is str else values.map(decode)
                return _with_labels(pa.array(words.to_numpy(object), pa.string(), from_pandas=True), labels, decode)
            numbers = values.to_numpy(np.float32 if stored_as == "float" else np.float64, na_value=np.nan)
            cells = from_numpy(numbers, np.isnan(numbers))
            moments = times(cells, about.original_variable_types.get(stored) or "")
            return _with_labels(cells, labels, decode) if moments is None else moments

        table = pa.table({decode(stored): column(stored) for stored in data})
        return table.select(wanted[: len(columns)])

    weight = _spss_weight(start, about) if package == "sav" else None
    return MemoryTable(names=Names(name, header), select=select, declared_weight=weight)


def _spss_weight(start: bytes, about: Any) -> str | None:
    """pyreadstat does not tell. The header gives the weight's place, from 1, among a row's slots of 8 bytes."""
    is_little_endian = start[64] != 0
    place, slot = int.from_bytes(start[76:80], "little" if is_little_endian else "big"), 1
    for column, width in about.variable_storage_width.items():
        if slot == place:
            return str(column)
        if exact := re.fullmatch(r"A(\d+)", about.original_variable_types[column] or ""):
            width = int(exact[1])  # some releases round the other width up
        # Text beyond 255 bytes is stored in segments, of which each takes 32 slots and counts for 252 bytes.
        segments = (width - 1) // 252 if width > 255 else 0
        slot += 32 * segments + math.ceil((width - 252 * segments) / 8)
    return None


def _check_transport(path: str, name: str) -> None:
    """The format has no count of rows, so ReadStat takes for rows whatever lies between the header and the end."""
    with reading(name), open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(_TRANSPORT_MEMBER) != data.rfind(_TRANSPORT_MEMBER):
            raise UserError(f"{name} holds several SAS data sets. Export the one that you need to a file of its own.")
        if len(data) % _TRANSPORT_RECORD_BYTES:
            raise UserError(f"{name} ends in the middle of a record. Is it cut short or damaged?")


def _iconv_name(encoding: str | None) -> str | None:
    try:
        name = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise unknown_encoding(str(encoding)) from None
    return name and {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}.get(name, name.replace("euc_", "euc-"))


def _with_labels(cells: pa.Array, labels: Mapping[Any, str], decode: Callable[[str], str]) -> pa.Array:
    """Categories if every value has a label, and otherwise the cells as they are."""
    is_text = pa.types.is_string(cells.type)
    # Stata can label its missing values, .a to .z, and those keys are letters.
    codes = sorted(code for code, label in labels.items() if isinstance(code, str) == is_text and label.strip())
    if not codes:
        return cells
    if is_text:
        places = positions(cells, codes)
        missing = (positions(cells, [""]) == 0) | to_bools(cells.is_null())
    else:
        values = to_floats(cells)
        places = np.where(np.isin(values, codes), np.searchsorted(codes, values), -1)
        missing = np.isnan(values)
    if ((places < 0) & ~missing).any():
        return cells
    used = set(np.unique(places).tolist())
    levels = texts((decode if place in used else str)(labels[code]) for place, code in enumerate(codes))
    rows = from_numpy(places, places < 0)
    return pa.DictionaryArray.from_arrays(rows, levels) if is_text else labelled(cells, levels.take(rows))
