"""What typed columns mean, in files and in memory alike."""

import datetime
import decimal
import uuid
import zoneinfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from regdiag.errors import UserError
from regdiag.sources.arrow.in_memory import memory_source
from regdiag.sources.options import ReadOptions


def source_of(data):
    return memory_source(data, "data", [], ReadOptions())


@pytest.fixture(params=["parquet", "feather", "frame", "arrow"])
def load(request, read, tmp_path):
    """Reads fields of a DataFrame, by each of the routes that keep its types."""

    def load(frame, fields):
        if request.param in ("frame", "arrow"):
            return read.load(source_of(frame if request.param == "frame" else pa.table(frame)), fields)
        path = tmp_path / f"data.{request.param}"
        if request.param == "parquet":
            frame.to_parquet(path, row_group_size=2)
        else:
            pyarrow.feather.write_feather(frame, path, chunksize=2)
        return read(path, fields)

    return load


def test_periods(load):
    result = load(pd.DataFrame({"t": pd.PeriodIndex(["1971Q2", None], freq="Q")}), "t t:label t:date")
    assert (result["t"], result["t:label"], result["t:date"]) == ([5, None], ["1971Q2", None], [365 + 90, None])


def test_durations_count_in_days(load):
    assert load(pd.DataFrame({"x": pd.to_timedelta(["36h", None, "-6h"])}), "x")["x"] == [1.5, None, -0.25]


def test_intervals_are_categories_in_rising_order(load, read):
    bands = pd.cut([50, 7, 15], [5, 10, 20, 100], right=False)
    plain, cut = pd.DataFrame({"x": pd.IntervalIndex(bands)}), pd.DataFrame({"x": bands})
    for result in (load(plain, "x"), read.load(source_of(cut), "x")):
        assert result["x"] == ["[20, 100)", "[5, 10)", "[10, 20)"]
        assert result.order("x") == ("[5, 10)", "[10, 20)", "[20, 100)")


def test_a_category_of_numbers(load):
    result = load(pd.DataFrame({"x": pd.Categorical([12, 4, None, 1])}), "x x:number")
    assert (result["x"], result.order("x")) == (["12", "4", None, "1"], ("1", "4", "12"))
    assert result["x:number"] == [12, 4, None, 1]


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 25, 5), pd.Index([10, 15, 21])])
def test_an_index_can_be_named(load, index):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index)
    assert load(frame, "index")["index"] == list(index)
    assert load(frame.rename_axis("year"), "x year")["year"] == list(index)
    assert (
        source_of(frame.rename_axis("year")).columns == source_of(pa.table(frame.rename_axis("year"))).columns == ["x"]
    )


def test_times_with_a_zone(load):
    moments = pd.to_datetime(["2023-01-09 23:00", "2023-10-29 00:30", "2023-10-29 01:30"], utc=True).as_unit("ms")
    result = load(pd.DataFrame({"t": moments.tz_convert("Europe/Paris")}), "t:time t:date t:label")
    midnight = np.datetime64("2023-01-10").astype(int)
    assert (result["t:date"][0], result["t:time"][0]) == (midnight, pytest.approx(midnight - 1 / 24, abs=1e-9))
    assert result["t:label"][:2] == ["2023-01-10", "2023-10-29 02:30:00"]
    assert result["t:label"][2].endswith("+0100")


@pytest.mark.parametrize(("moment", "rows"), [("2023-01-10", 24), ("2023-01-10T00:00Z", 15)])
def test_a_filter_is_in_the_zone_of_the_column_unless_it_names_one(regdiag, tmp_path, moment, rows):
    frame = pd.DataFrame({"at": pd.date_range("2023-01-09", periods=48, freq="h", tz="Asia/Tokyo"), "y": range(48)})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    for name in ("a.parquet", "a.csv"):
        report = regdiag.json("fit", tmp_path / name, "y ~ 1", "--where", f'at >= "{moment}"', "--time", "at")
        assert report["data"]["rows_used"] == rows


def test_int96_beyond_the_range_of_nanoseconds(read, tmp_path):
    moments = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)]
    pq.write_table(pa.table({"t": moments}), path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert read(path, "t")["t"] == [(moment - datetime.datetime(1970, 1, 1)).days for moment in moments]


def test_types_of_databases(read, tmp_path):
    ids = [uuid.UUID(int=2**127), None]
    pq.write_table(pa.table({"x": pa.array([ids[0].bytes, None], pa.uuid())}), path := tmp_path / "a.parquet")
    assert read(path, "x")["x"] == [str(ids[0]), None]
    spans = pa.table({"x": [pa.MonthDayNano([0, 2, 432 * 10**11]), None], "months": [pa.MonthDayNano([1, 0, 0])] * 2})
    assert read.load(source_of(spans), "x")["x"] == [2.5, None]
    with pytest.raises(UserError, match="'months' is of type"):
        read.load(source_of(spans), "months")
    with pytest.raises(UserError, match="Mars/Olympus"):
        read.load(source_of(pa.table({"t": pa.array([1], pa.timestamp("s", "Mars/Olympus"))})), "t:label")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.array([1, None], "Int64"), [1, None]),
        (pd.array([True, None], "boolean"), [1, None]),
        (pd.array([0.1, None], "Float32"), [0.1, None]),
        (pd.array(["a", None], "string"), ["a", None]),
        (pd.arrays.SparseArray([0.0, 2.0]), [0, 2]),
        (pd.Series([1, "2.5", pd.NA, np.nan], dtype=object), [1, 2.5, None, None]),
        (pd.Series([2**70, decimal.Decimal("0.5")], dtype=object), [2**70, 0.5]),
        (pd.Series([datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 2, 12), None], dtype=object), [1, 1.5, None]),
        (pd.Series([pd.Period("1970-03", "M"), None], dtype=object), [2, None]),
        (pd.Categorical(pd.PeriodIndex(["1970-03", None], freq="M")), ["1970-03", None]),
    ],
)
def test_columns_of_a_dataframe(read, cells, expected):
    frame = pd.DataFrame({"x": cells}).assign(unused=object())
    before = frame.copy()
    assert read.load(source_of(frame), "x")["x"] == expected
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(UserError, match="'unused' cannot be used"):
        read.load(source_of(frame), "unused")


def test_names_in_a_dataframe(read):
    index = pd.MultiIndex.from_tuples([("a", 2020)], names=["firm", "year"])
    source = source_of(pd.DataFrame([[1, 2, 3, 4]], index, [7, ("price", "mean"), "x", "x"]))
    result = read.load(source, "7 price_mean firm year")
    assert [result[name] for name in ("7", "price_mean", "firm", "year")] == [[1], [2], ["a"], [2020]]
    with pytest.raises(UserError, match="more than one column 'x'"):
        read.load(source, "x")
    assert read.load(source_of(pd.DataFrame({"x": [5]}).set_index("x", drop=False)), "x")["x"] == [5]


@pytest.mark.parametrize("data", [[1, 2], pd.Series([1, 2])])
def test_what_is_no_table(data):
    with pytest.raises(UserError, match="Cannot read data, of type"):
        source_of(data)


def test_a_stream_in_several_chunks(read):
    chunks = [pa.array(words, pa.string_view()).dictionary_encode() for words in (["b", "a"], ["c", None])]
    assert read.load(source_of(pa.table({"x": pa.chunked_array(chunks)})), "x")["x"] == ["b", "a", "c", None]


def test_a_polars_categorical_declares_no_order(read):
    cells = pa.array(["9", "10"]).dictionary_encode()
    schema = pa.schema([pa.field("x", cells.type, metadata={"_PL_CATEGORICAL2": "0;0;u32;"})])
    result = read.load(source_of(pa.table([cells], schema=schema)), "x")
    assert (result["x"], result.order("x")) == (["9", "10"], ())


def test_a_wide_file_keeps_its_rows_together(read, tmp_path):
    rows = np.arange(30_000)
    frame = pd.DataFrame({f"x{j}": rows + j for j in range(40)})
    frame["t"], frame["g"] = (
        pd.period_range("1970-01", periods=len(rows), freq="M"),
        pd.Categorical(np.resize(["b", "a"], len(rows))),
    )
    frame.to_parquet(path := tmp_path / "wide.parquet", row_group_size=29_000)
    result = read(path, " ".join([*frame.columns, "index"]))
    assert result["x0"] == result["t"] == result["index"] == rows.tolist()
    assert (result["x39"], result["g"]) == (frame.x39.tolist(), frame.g.tolist())


def test_a_time_of_day_counts_in_days_and_is_named_by_the_clock(load):
    result = load(pd.DataFrame({"x": [datetime.time(6), None, datetime.time(18)]}), "x x:category")
    assert (result["x"], result["x:category"]) == ([0.25, None, 0.75], ["06:00:00", None, "18:00:00"])


def test_a_category_of_dates(load):
    result = load(pd.DataFrame({"x": pd.Categorical(pd.to_datetime(["1970-01-03", None, "1970-01-02"]))}), "x x:time")
    assert (result["x"], result.order("x")) == (["1970-01-03", None, "1970-01-02"], ("1970-01-02", "1970-01-03"))
    assert result["x:time"] == [2, None, 1]


def test_16_bit_floats_are_read_as_they_print(load):
    assert load(pd.DataFrame({"x": np.float16([0.1, np.nan, 3, -2.7])}), "x")["x"] == [0.1, None, 3, -2.7]


def test_the_intervals_and_infinities_of_duckdb(read, tmp_path):
    rows = "(INTERVAL 36 HOUR, INTERVAL 1 MONTH, 'infinity'), (NULL, NULL, '-infinity'), ('2 days', NULL, '1970-01-03')"
    columns = "wait, term, day::DATE AS day, day::TIMESTAMP AS moment"
    path = tmp_path / "a.parquet"
    duckdb.sql(f"SELECT {columns} FROM (VALUES {rows}) t(wait, term, day)").write_parquet(str(path))
    result = read(path, "wait day day:label moment:date moment:label")
    assert result["wait"] == [1.5, None, 2]
    assert result["day"] == result["moment:date"] == [np.inf, -np.inf, 2]
    assert result["day:label"] == result["moment:label"] == ["infinity", "-infinity", "1970-01-03"]
    assert "'term' is of type" in read.refusal(path, "term")


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Pacific/Apia"])
def test_clocks_follow_their_rules_in_any_year(read, zone):
    starts = np.array(["2011-12-28", "2041-03-08", "2041-04-04", "2041-11-01", "2150-07-01"], "datetime64[s]")
    seconds = (starts.astype(int)[:, None] + 1800 * np.arange(200)).ravel().tolist()
    clocks = [datetime.datetime.fromtimestamp(second, zoneinfo.ZoneInfo(zone)) for second in seconds]
    result = read.load(source_of(pa.table({"t": pa.array(seconds, pa.timestamp("s", zone))})), "t:label")
    assert result["t:label"] == [
        clock.strftime("%F %T%z") if clock.fold else clock.strftime("%F %T").removesuffix(" 00:00:00")
        for clock in clocks
    ]


def test_a_page_that_fails_its_checksum_is_refused(read, tmp_path):
    table, path = pa.table({"y": [1.0, 2.0], "x": [0.3, 7.0]}), tmp_path / "a.parquet"
    pq.write_table(table, path, compression="none", write_page_checksum=True, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(np.float64(0.3).tobytes(), np.float64(0.4).tobytes()))
    assert "damaged" in read.refusal(path)
    assert read(path, "y")["y"] == [1, 2]


@pytest.mark.parametrize("note", [b'{"columns": [{"na', b"[]", b'{"index_columns": [{"kind": "range"}]}', b"\xff"])
def test_a_damaged_note_of_pandas_is_named(read, tmp_path, note):
    pq.write_table(pa.table({"x": [1]}, metadata={b"pandas": note}), path := tmp_path / "a.parquet")
    assert "pandas' note" in read.refusal(path, "x")


def test_an_infinite_date_cannot_order_rows(regdiag, tmp_path):
    days = pa.array([1, 2, 3, 2**31 - 1], pa.int32()).view(pa.date32())
    pq.write_table(pa.table({"y": [1, 2, 6, 50], "day": days}), path := tmp_path / "a.parquet")
    assert "--na inf" in regdiag.error("fit", path, "y ~ 1", "--time", "day")
    report = regdiag.json("fit", path, "y ~ 1", "--time", "day", "--na", "inf")
    assert report["coefficients"][0]["estimate"] == pytest.approx(3)


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_a_dict_of_columns(read, kind):
    columns = {"x": kind([1.5, 2.5]), "g": kind(["b", "a"]), "id": [2**60 + 1, None], "one": 1, "n": range(2)}
    result = read.load(source_of(columns), "x g id:group one n")
    assert [result[name] for name in ("x", "g", "one", "n")] == [[1.5, 2.5], ["b", "a"], [1, 1], [0, 1]]
    assert result["id:group"] == [str(2**60 + 1), None]
    with pytest.raises(UserError, match="'x' has 2 values and 'z' has 3"):
        source_of({"x": kind([1, 2]), "z": [1, 2, 3]})


def test_a_lazy_frame(read):
    lazy = pl.LazyFrame({"x": [1, 2, 3]})
    assert read.load(source_of(lazy.filter(pl.col("x") > 1)), "x")["x"] == [2, 3]
    with pytest.raises(UserError, match="absent"):
        source_of(lazy.select("absent"))
