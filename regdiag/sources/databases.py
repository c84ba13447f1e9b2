"""SQLite and DuckDB files. The query runs once, read-only, and its rows are put aside in a temporary file."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.formatting import listing, quoted
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.sources.arrow.types import interpreted
from regdiag.sources.files import Spool, reading
from regdiag.sources.names import Names
from regdiag.sources.table import Batch, Body, Partitioning, RawTable, batch_rows, from_values
from regdiag.sources.text.records import TextFile

_Result: TypeAlias = tuple[list[str], Iterator[pa.RecordBatch]]
"""The names of the columns, and the rows."""

_SQLITE_TABLES = "SELECT '', name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
_DUCKDB_TABLES = "SELECT if(table_schema = 'main', '', table_schema), table_name FROM information_schema.tables"


class _Piece(Struct, frozen=True):
    """One batch, with a schema of its own, since a column of SQLite may change its type."""

    path: str
    name: str
    start: int
    end: int
    first_row: int
    columns: tuple[int, ...] = ()

    def batches(self) -> Iterator[Batch]:
        with reading(self.name), open(self.path, "rb") as file:
            file.seek(self.start)
            batch = pa.ipc.open_stream(file.read(self.end - self.start)).read_next_batch()
        # Copies, so that the unused columns are freed.
        columns = [interpreted(pa.concat_arrays([batch.column(at)]), batch.schema.field(at)) for at in self.columns]
        yield Batch(batch.num_rows, columns)

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.first_row + row + 1}"


class _QueryTable(RawTable, eq=False, kw_only=True):
    pieces: list[_Piece]

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        return Partitioning([replace(piece, columns=tuple(columns)) for piece in self.pieces])


def open_database(path: str, name: str, query: str | None, memory: int, cleanup: ExitStack) -> RawTable:
    if query and query.encode(errors="replace").decode() != query:
        raise UserError(f"{option('query')} holds bytes that are not UTF-8. Set the terminal or the script to UTF-8.")
    if TextFile(path, name).read(0, 6) == b"SQLite":
        result = _sqlite(path, name, query or _SQLITE_TABLES)
    else:
        result = _duckdb(path, name, query or _DUCKDB_TABLES, memory)
    with result as (header, batches):
        if not query:
            raise _ask_for_query(name, [list(row.values()) for batch in batches for row in batch.to_pylist()])
        spool, owner, pieces, end, rows = Spool(name, cleanup), f"the query of {name}", [], 0, 0
        for batch in batches:
            with pa.ipc.new_stream(stream := pa.BufferOutputStream(), batch.schema) as writer:
                writer.write_batch(batch)
            spool.write(written := stream.getvalue())
            pieces.append(_Piece(spool.path, owner, end, end := end + len(written), rows))
            rows += batch.num_rows
    return _QueryTable(names=Names(owner, header), path=spool.path, pieces=pieces)


@contextmanager
def _sqlite(path: str, name: str, query: str) -> Iterator[_Result]:
    def batches(cursor: sqlite3.Cursor, header: list[str]) -> Iterator[pa.RecordBatch]:
        while rows := cursor.fetchmany(batch_rows(len(header)) // 8):  # Python's values take far more memory
            yield pa.record_batch(list(map(from_values, zip(*rows, strict=True))), header)

    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("PRAGMA query_only = ON")
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO would create files
            connection.set_progress_handler(lambda: None, 100_000)  # lets Python notice Ctrl-C
            if (cursor := connection.execute(query)).description is None:
                raise _not_a_select()
            header = [column[0] for column in cursor.description]
            yield header, batches(cursor, header)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        if code == sqlite3.SQLITE_READONLY or "too many attached" in str(error):
            raise _not_a_select() from None
        raise _failed(name, error) from None


@contextmanager
def _duckdb(path: str, name: str, query: str, memory: int) -> Iterator[_Result]:
    try:
        import duckdb
    except ImportError:
        raise UserError(f"{name} is a DuckDB file. To read it, pip install 'regdiag-cli[duckdb]'.") from None
    with tempfile.TemporaryDirectory(prefix="regdiag-") as spill:
        settings: dict[str, Any] = {
            "temp_directory": spill,
            "memory_limit": f"{memory // 4}B",
            "threads": max(1, min(os.cpu_count() or 1, memory >> 28)),  # DuckDB wants 125 MB for each
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        try:
            with duckdb.connect(path, read_only=True, config=settings) as connection:
                # Set at the start, it would forbid the temporary folder too.
                connection.execute("SET enable_external_access = false; SET enable_progress_bar = false")
                if [statement.type for statement in connection.extract_statements(query)] != [
                    duckdb.StatementType.SELECT
                ]:
                    raise _not_a_select()
                result = connection.sql(query)
                batches: Any = result.to_arrow_reader(batch_rows(len(result.columns)))
                yield result.columns, iter(batches)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise _failed(name, error) from None


def _ask_for_query(name: str, tables: Sequence[list[str]]) -> UserError:
    """Each table is its schema, if any, and its name. The advice quotes them, as a name like 'order' is a keyword."""
    if not (paths := sorted(list(filter(None, table)) for table in tables)):
        return UserError(f"{name} is a database with no tables.")
    first = ".".join('"{}"'.format(part.replace('"', '""')) for part in paths[0])
    return UserError(
        f"{name} is a database, which holds {listing([quoted('.'.join(path)) for path in paths], limit=30)}. "
        f"Choose the rows, as in {option('query', f'SELECT * FROM {first}')}."
    )


def _not_a_select() -> UserError:
    return UserError(f"{option('query')} takes one SELECT statement. It cannot write, or attach other files.")


def _failed(name: str, error: Exception) -> UserError:
    reason = " ".join(str(error).partition("\n\n")[0].split())[:300].rstrip(".")
    return UserError(f"Cannot query {name}: {reason}{'' if reason.endswith(('?', '!')) else '.'}")
