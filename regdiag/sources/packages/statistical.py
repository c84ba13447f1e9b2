"""Stata, SPSS and SAS files."""

import codecs
import mmap
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyreadstat

from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrow import from_numpy, positions, texts, to_bools, to_floats
from regdiag.sources.arrow.memory import MemoryTable
from regdiag.sources.arrow.types import labelled
from regdiag.sources.files import reading, unknown_encoding
from regdiag.sources.names import Names
from regdiag.sources.options import ReadOptions
from regdiag.sources.packages.times import sas_times, spss_times, stata_times
from regdiag.sources.table import RawTable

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

    def read(**choices: Any) -> Any:
        with reading(name, what, *_FAULTS), open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            is_unicode = re.match(rb"<stata_dta><header><release>(11[89]|12)", file.read(40))
            encoding = None if is_unicode else _iconv_name(options.encoding)
            try:
                return reader(path, encoding=encoding, disable_datetime_conversion=True, **choices)
            except (UnicodeError, pyreadstat.ReadstatError) as error:
                if is_unicode or not re.search("encoding|character set|codec", str(error)):
                    raise
                remedy = option("encoding", placeholder="NAME")
                raise UserError(f"Cannot decode the text in {name}. Name its encoding with {remedy}.") from None

    about = read(metadataonly=True, output_format="dict")[1]
    if package == "xpt":
        _check_transport(path, name)

    def column(data: Any, stored: str) -> pa.Array:
        cells = _cells(data[stored], about.readstat_variable_types[stored])
        if not pa.types.is_string(cells.type):
            moments = times(cells, about.original_variable_types.get(stored) or "")
            if moments is not None:
                return moments
        return _with_labels(cells, about.variable_value_labels.get(stored, {}))

    @cache
    def select(columns: tuple[int, ...]) -> pa.Table:
        wanted = [about.column_names[position] for position in columns or [0]]
        arrays = map(partial(column, read(usecols=wanted)[0]), wanted)
        return pa.Table.from_arrays(list(arrays), names=wanted).select(range(len(columns)))

    return MemoryTable(names=Names(name, about.column_names), select=select)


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


def _cells(values: Any, stored_as: str) -> pa.Array:
    if stored_as == "string":
        return pa.array(values.to_numpy(object), pa.string(), from_pandas=True)
    numbers = values.to_numpy(np.float32 if stored_as == "float" else np.float64, na_value=np.nan)
    return from_numpy(numbers, np.isnan(numbers))


def _with_labels(cells: pa.Array, labels: Mapping[Any, str]) -> pa.Array:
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
    rows, levels = from_numpy(places, places < 0), texts(labels[code] for code in codes)
    return pa.DictionaryArray.from_arrays(rows, levels) if is_text else labelled(cells, levels.take(rows))
