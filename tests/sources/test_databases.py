"""SQLite and DuckDB files."""

import gzip
import re
import sqlite3
import sys
from contextlib import closing

import duckdb
import pandas as pd
import pytest

import regdiag as api
from regdiag.errors import UserError
from tests.design.loading import column, least_squares

Y, X = [1.0, 2.5, 2.0, 7.0], [1, 2, 3, 4]
ORDERS = "SELECT * FROM orders"


@pytest.fixture(params=[sqlite3, duckdb])
def shop(request, tmp_path):
    with closing(request.param.connect(str(path := tmp_path / "my shop#1.db"))) as connection:
        connection.execute("CREATE TABLE orders (y DOUBLE, x INTEGER, id BIGINT)")
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?)", [(Y[x - 1], x, 2**60 + x) for x in X])
        connection.execute("CREATE VIEW large AS SELECT * FROM orders WHERE y > 2")
        connection.commit()
    return path


def test_a_query_gives_the_rows(read, shop):
    query = "WITH t AS (SELECT y, nullif(x, 2) AS x, id FROM large) SELECT * FROM t ORDER BY y;"
    result = read(shop, "y x id:group", query=query)
    assert (result["y"], result["x"], result["id:group"]) == ([2.5, 7], [None, 4], [str(2**60 + 2), str(2**60 + 4)])


def test_without_a_query_the_tables_are_listed(read, shop):
    assert "holds 'large' and 'orders'. Choose the rows, as in query=" in read.refusal(shop)


@pytest.mark.parametrize(
    ("library", "name"), [(sqlite3, '"order"'), (sqlite3, '"a.b"'), (duckdb, '"order"'), (duckdb, 'sales."last year"')]
)
def test_the_advised_query_runs(regdiag, tmp_path, library, name):
    with closing(library.connect(str(path := tmp_path / "a.db"))) as connection:
        if library is duckdb:
            connection.execute("CREATE SCHEMA sales")
        connection.execute(f"CREATE TABLE {name} (y DOUBLE, x INTEGER)")
        connection.executemany(f"INSERT INTO {name} VALUES (?, ?)", list(zip(Y, X, strict=True)))
        connection.commit()
    advised = re.search(r"--query '(.*)'", regdiag.error("fit", path, "y ~ x"))[1]
    assert column(regdiag.json("fit", path, "y ~ x", "--query", advised)) == pytest.approx(least_squares(Y, X))


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "DELETE FROM orders RETURNING y, x",
        "WITH t AS (SELECT 1) INSERT INTO orders VALUES (1, 1, 1)",
        "SELECT * FROM orders; DROP TABLE orders",
        "CREATE TEMP TABLE t AS SELECT * FROM orders",
        "ATTACH '{}' AS other",
        "VACUUM INTO '{}'",
        "COPY orders TO '{}'",
        "EXPORT DATABASE '{}'",
        "PRAGMA user_version = 7",
        "PRAGMA journal_mode = WAL",
        " ",
    ],
)
def test_nothing_is_written(read, shop, tmp_path, query):
    before = shop.read_bytes()
    refusal = read.refusal(shop, query=query.format(tmp_path / "other"))
    assert re.search("one SELECT|one statement|syntax error|Parser Error|VACUUM", refusal)
    assert (shop.read_bytes(), list(tmp_path.iterdir())) == (before, [shop])


def test_faults_are_named(read, shop, tmp_path):
    assert "order_lines" in read.refusal(shop, query="SELECT * FROM order_lines")
    assert re.match("The query of .* has no data rows", read.refusal(shop, query=f"{ORDERS} WHERE x > 9"))
    assert "not UTF-8" in read.refusal(shop, query=f"{ORDERS} WHERE 'K\udcf6ln' != ''")
    assert "has no column 'x'" in read.refusal(shop, query="SELECT y FROM orders")
    assert "more than one column 'x'" in read.refusal(shop, query="SELECT y, x, x FROM orders")
    (other := tmp_path / "a.csv").write_text("y,x\n1,2\n")
    assert "Cannot query" in read.refusal(shop, query=f"SELECT * FROM read_csv('{other}')")
    assert "is neither" in read.refusal(other, query=ORDERS)
    shop.write_bytes(shop.read_bytes()[:1000])
    assert "Cannot query" in read.refusal(shop, query=ORDERS)


def test_many_rows_come_in_pieces_and_sqlite_may_change_their_type(read, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection:
        connection.execute("CREATE TABLE t (x)")
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000) "
    result = read(path, "x", query=rows + "SELECT iif(i <= 20000, i, iif(i < 39999, i + 0.5, '')) AS x FROM n")
    assert result["x"] == [*range(1, 20_001), *(i + 0.5 for i in range(20_001, 39_999)), None, None]
    assert len(result.loaded.frames.parts) > 1
    assert "row 40000: 'x' holds 'n/a'" in read.refusal(
        path, "x", query=rows + "SELECT iif(i < 40000, i, 'n/a') x FROM n"
    )


def test_the_types_of_duckdb(read, tmp_path, monkeypatch):
    duckdb.connect(path := tmp_path / "a.duckdb").close()
    query = "SELECT 0.35::DECIMAL(9, 2) a, sum(3) b, DATE '1970-01-03' c, INTERVAL 6 HOUR d, 'z'::ENUM('z', 'a') e"
    result = read(path, "a b c d e", query=query)
    assert ([result[name][0] for name in "abcde"], result.order("e")) == ([0.35, 3, 2, 0.25, "z"], ("z", "a"))
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "regdiag-cli[duckdb]" in read.refusal(path, query=query)


def test_the_query_goes_to_whichever_table_is_a_database(regdiag, shop, table):
    line, plain = least_squares(Y, X), table(y=Y, x=X)
    assert column(regdiag.json("fit", shop, "y ~ x", "--query", ORDERS)) == pytest.approx(line)
    (packed := shop.with_name(f"{shop.name}.gz")).write_bytes(gzip.compress(shop.read_bytes()))
    for data, new in ((shop, plain), (plain, shop), (shop, shop), (packed, plain), (shop, packed)):
        rows = regdiag.json("predict", data, "y ~ x", "--new", new, "--query", ORDERS)["predictions"]
        assert [row["prediction"] for row in rows] == pytest.approx([line[0] + line[1] * x for x in X])
    assert "is neither" in regdiag.error("predict", plain, "y ~ x", "--new", plain, "--query", ORDERS)


def test_from_python(shop):
    fit = api.fit(shop, "y ~ x", query=ORDERS, quiet=True)
    assert fit.predict({"x": [0]}, quiet=True)["prediction"].tolist() == pytest.approx(least_squares(Y, X)[:1])
    with pytest.raises(UserError, match="is neither"):
        api.fit(pd.DataFrame({"y": Y, "x": X}), "y ~ x", query=ORDERS)
