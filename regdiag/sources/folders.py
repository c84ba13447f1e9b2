"""The files that a path, a folder or a pattern stands for, and folders like year=2020 as their columns."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from msgspec import Struct

from regdiag.errors import UserError, did_you_mean
from regdiag.formatting import quoted
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.records import replace
from regdiag.sources.archives import COMPRESSED_SUFFIX, TABLE_FILE
from regdiag.sources.files import reading
from regdiag.sources.names import Names
from regdiag.sources.table import Batch, Body, Partitioning, Piece, RawTable
from regdiag.sources.text.records import TextFile

_TEXT_FILE = re.compile(rf"\.(csv|tsv){COMPRESSED_SUFFIX}", re.IGNORECASE)
_JSON_FILE = re.compile(rf"\.(jsonl|ndjson){COMPRESSED_SUFFIX}", re.IGNORECASE)
_TYPED_FILE = re.compile(r"\.(parquet|pq|feather|arrow)$", re.IGNORECASE)
_NOT_DATA = "readme|licen[cs]e|copying|notice|changelog|manifest|makefile|dockerfile"
_NO_EXTENSION = re.compile(rf"(?i)(?!({_NOT_DATA})$)[^.]+{COMPRESSED_SUFFIX}")
_WILDCARD = re.compile(r"[*?[]")
_BOOKKEEPING = re.compile(r"_(temporary|SUCCESS|(common_|spark_)?metadata|(started|committed)_\w+)")
_TABLE_LOGS = {"_delta_log": "a Delta", "metadata/*.metadata.json*": "an Iceberg", ".hoodie": "a Hudi"}


def files_at(location: str) -> dict[str, dict[str, str]]:
    """The files to read as one table, in order, each with what folders such as year=2020 say of its rows."""
    if os.path.isdir(location):
        return _with_partitions(_once_each(_in_folder(location)), len(Path(location).parts))
    if os.path.exists(location):
        return {location: {}}
    if _WILDCARD.search(location):
        if found := _matching(os.path.expanduser(location)):
            _refuse_versioned_tables(path for path in found if not _TEXT_FILE.search(path))
            fixed = takewhile(lambda part: not _WILDCARD.search(part), Path(os.path.expanduser(location)).parts)
            return _with_partitions(_once_each(sorted(found, key=_naturally)), len(list(fixed)))
        raise UserError(f"No file matches {quoted(location, 200)}.")
    if "://" in location:
        raise UserError(f"{location} is not a local file. Download it, or pipe it in and give - as the data.")
    neighbours = glob.glob(os.path.join(glob.escape(os.path.dirname(location)), "*"))
    hint = did_you_mean(location, neighbours)
    raise UserError(f"There is no file {quoted(location, 200)}.{hint if hint.endswith('?') else ''}")


def passed_over(location: str, read: Iterable[str]) -> list[str]:
    """The other files of a folder that may be tables."""
    others = set(_visible(location)).difference(read) if os.path.isdir(location) else set()
    return sorted(path for path in others if TABLE_FILE.search(path) or path.lower().endswith(".zip"))


def _matching(pattern: str) -> list[str]:
    """Without Spark's bookkeeping, unless the pattern spells it out. A person's _2020.csv is data."""
    spelt = Path(pattern).parts
    return [
        path
        for path in glob.glob(pattern, recursive=True)
        if os.path.isfile(path) and all(part in spelt for part in filter(_BOOKKEEPING.fullmatch, Path(path).parts))
    ]


def _visible(folder: str) -> list[str]:
    """Arrow leaves out the bookkeeping of Spark and its like, whose names start with a dot or an underscore."""
    import pyarrow.dataset

    with reading(folder):
        found = pyarrow.dataset.dataset(root := os.path.abspath(folder), pa.schema([])).files
    return sorted((os.path.join(folder, os.path.relpath(path, root)) for path in found), key=_naturally)


def _in_folder(folder: str) -> list[str]:
    paths, text, typed = _visible(folder), [], []
    for path in paths:
        # Hive and Trino give their parts no extension.
        is_part = _NO_EXTENSION.fullmatch(os.path.basename(path)) and os.path.getsize(path)
        if _TYPED_FILE.search(path) or TextFile(path, path).read(0, 6).startswith((b"PAR1\x15", b"ARROW1")):
            typed.append(path)
        elif _TEXT_FILE.search(path) or is_part:
            text.append(path)
    _refuse_versioned_tables(typed or ([] if text else [os.path.join(folder, "")]))
    if text and typed:
        raise UserError(
            f"{folder} holds files of two kinds, such as {text[0]} and {typed[0]}. "
            f"Choose with a quoted pattern, such as {os.path.join(folder, '*' + Path(typed[0]).suffix)!r}."
        )
    if not (parts := text or typed or list(filter(_JSON_FILE.search, paths))):
        raise UserError(f"The folder {folder} holds no CSV, Parquet or JSON Lines files.")
    return parts


def _once_each(paths: list[str]) -> list[str]:
    """`gzip --keep` leaves a file beside its copy, and their rows would count twice."""
    known = set(paths)
    for path in paths:
        if (plain := re.sub(f"(?i){COMPRESSED_SUFFIX}", "", path)) != path and plain in known:
            raise UserError(f"{path} looks like a compressed copy of {plain}. Choose with a quoted pattern.")
    return paths


def _naturally(path: str) -> tuple[list[int | str], str]:
    """Puts part-2 before part-10."""
    return [int(run) if index % 2 else run for index, run in enumerate(re.split(r"([0-9]+)", path))], path


def _with_partitions(paths: list[str], depth: int) -> dict[str, dict[str, str]]:
    """Only the folders below `depth` count. Their values stay text, so that the whole column decides its type."""
    below = ["/".join(Path(path).parts[depth:]) for path in paths]
    if not any("=" in os.path.dirname(path) for path in below):
        return {path: {} for path in paths}
    from pyarrow import dataset, fs

    with reading(paths[0]):
        options = dataset.FileSystemFactoryOptions(partitioning=dataset.HivePartitioning.discover())
        names = (
            dataset.FileSystemDatasetFactory(fs.LocalFileSystem(), below, dataset.ParquetFileFormat(), options)
            .inspect(fragments=0)
            .names
        )
        hive = dataset.HivePartitioning(pa.schema([(name, pa.string()) for name in names if name]))
        return {
            path: {name: value or "" for name, value in dataset.get_partition_keys(hive.parse(relative)).items()}
            for path, relative in zip(paths, below, strict=True)
        }


def _refuse_versioned_tables(paths: Iterable[str]) -> None:
    """Only its log tells which files of such a table are current."""
    folders = {Path(folder).resolve() for folder in {os.path.dirname(path) for path in paths}}
    for folder in sorted({outer for inner in folders for outer in (inner, *inner.parents)}):
        for log, kind in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise UserError(
                    f"{folder} is {kind} table, whose files also hold deleted and outdated rows. "
                    "Export its current rows to Parquet or CSV, and read that."
                )


def with_folder_columns(table: RawTable, values: Mapping[str, str]) -> RawTable:
    """The table with a constant column for each value. A column that the file itself has is left as it is."""
    added = {name: value for name, value in values.items() if table.names.find(name) is None}
    if not added:
        return table
    return _PartitionTable(
        names=Names(table.names.owner, [*table.names.header, *added], table.names.index),
        path=table.path,
        separator=table.separator,
        date_columns=table.date_columns,
        declared_weight=table.declared_weight,
        folder_columns=dict(enumerate(added.values(), len(table.names.header))),
        file=table,
    )


def _filled(batch: Batch, constants: Sequence[str | None]) -> Batch:
    """None marks the places of the batch's own columns."""
    if not batch.rows:
        return batch
    own, first = iter(batch.columns), from_numpy(np.zeros(batch.rows, np.int64))
    columns: list[pa.Array] = [next(own) if value is None else texts([value]).take(first) for value in constants]
    return Batch(batch.rows, columns)


class _PartitionPiece(Struct, frozen=True):
    piece: Piece
    constants: tuple[str | None, ...]

    def batches(self) -> Iterator[Batch]:
        return (_filled(batch, self.constants) for batch in self.piece.batches())

    def place(self, row: int) -> str:
        return self.piece.place(row)


class _PartitionTable(RawTable, eq=False, kw_only=True):
    file: RawTable

    def with_guessed_cuts(self) -> Self:
        return replace(self, file=self.file.with_guessed_cuts())

    def sample(self, columns: Sequence[int]) -> Batch:
        return _filled(self.file.sample(self._own(columns)), [self.folder_columns.get(column) for column in columns])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        own = self.file.layout(self._own(columns), replace(body, number_columns=self._own(body.number_columns)))
        constants = tuple(self.folder_columns.get(column) for column in columns)
        return replace(own, pieces=[_PartitionPiece(piece, constants) for piece in own.pieces])

    def _own(self, columns: Sequence[int]) -> list[int]:
        return [column for column in columns if column not in self.folder_columns]
