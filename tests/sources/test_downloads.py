"""Text files laid out as their publishers lay them out. The numbers are made up."""

import datetime

import pandas as pd
import pytest

from regdiag.sources.cells.times import parse_time
from regdiag.sources.text import sections

LIBRARY = """This file holds returns, in percent.
Missing data are indicated by -99.99 or -999.

  Value Weighted Returns -- Monthly
,Lo 30,Hi 30
192607,    1.50,   -2.25
192608,    0.75,    3.10


  Equal Weighted Returns -- Monthly
,Lo 30,Hi 30
192607,    9.00,    9.50
192608,    8.00,    8.50

 Annual Factors:
January-December

,Mom
  1927,   24.10
  1928,   29.20

Copyright 2020 Nobody
"""


def padded(content):
    return "".join(line + "," * (2 - line.count(",")) + "\n" for line in content.splitlines())


@pytest.mark.parametrize("content", [LIBRARY, LIBRARY.replace("\n", "\r\n"), padded(LIBRARY)])
def test_the_first_table_with_the_columns_is_read(read, content):
    content = content.replace(" 30", "")
    result = read(content, "index Lo Hi")
    assert (result["index"], result["Lo"], result["Hi"]) == ([192607, 192608], [1.5, 0.75], [-2.25, 3.1])
    assert "line 7." in result.warnings["tables-skipped"]
    assert read(content, "index Mom")["Mom"] == [24.1, 29.2]


def test_tables_are_found_far_down_a_file(read, monkeypatch):
    monkeypatch.setattr(sections, "_WINDOW", 1000)
    rows = "".join(f"{day},0.5,{day % 7}\n" for day in range(1500))
    content = f"Daily\n,a,b\n{rows}\nMore\n,c,d\n{rows}1500,1.5,0\n\nLast\n,e\n1,2\n"
    assert read(content, "a b").loaded.rows == 1500
    assert read(content, "c d").loaded.rows == 1501
    assert read(content, "e")["e"] == [2]
    assert "no column 'f'" in read.refusal(content, "f")


@pytest.mark.parametrize(
    "content",
    [
        "y,x,z\n1,4,a\n\n2,7,b\n",
        "y,x,z\n1,4,a\n\nNA,NA,b\n2,7,c\n",
        'y,x,z\n1,4,"a\n\ny,x,z\n3,3,b"\n2,7,c\n',
        "y,x,z\r\r\n1,4,a\r\r\n2,7,b\r\r\n",
    ],
)
def test_a_blank_line_alone_ends_no_table(read, content):
    result = read(content)
    assert (result["x"][-1], result.warnings) == (7, {})


def test_a_row_of_words_after_a_blank_line_ends_no_table(read):
    assert "line 5: 'y' holds 'ask'" in read.refusal("n,y,x\na,1,2\nb,3,4\n\nc,ask,later\nd,5,6\ne,1,1\n")


def test_short_tables_aligned_with_spaces(read):
    content = "A title\n\n   y  x\n192607  1  4\n192608  2  7\n\n Annual factors: January-December\n   y  x\n1927 9 9\n"
    assert read(content, "index y x")["index"] == [192607, 192608]


@pytest.mark.parametrize("levels", [["Price", "Ticker"], ["Ticker", "Price"], None])
@pytest.mark.parametrize("tickers", [["AAA"], ["AAA", "BB"]])
@pytest.mark.parametrize("layout", ["index", "column", "both"])
@pytest.mark.parametrize("time", ["Date", "Datetime"])
def test_yfinance(read, levels, tickers, layout, time):
    prices = {(field, each): [start, start + 0.5] for field, start in [("Close", 3), ("Open", 5)] for each in tickers}
    frame = pd.DataFrame(prices, pd.date_range("1970-01-02", periods=2, name=time))
    frame = (frame.swaplevel(axis=1) if levels == ["Ticker", "Price"] else frame).rename_axis(
        columns=levels or [None] * 2
    )
    content = frame.to_csv() if layout == "index" else frame.reset_index().to_csv(index=layout == "both")
    close = "Close" if len(tickers) == 1 else "Close_BB"
    result = read(content, f"{time}:time {close}")
    assert (result[f"{time}:time"], result[close]) == ([1, 2], [3, 3.5])
    assert list(result.warnings) == ["subheader-skipped"]


SUBHEADERS = {
    "units": "y,x\nm3/s,%\n",
    "one unit": "y,x\n-,cm\n",
    "a yearbook": "y,x\nha,tonnes\n(1),(2)\n",
    "a logger": "Station 4\ny,x\nvolts,deg C\nAvg,Smp\n",
    "a survey": 'y,x\nHow old are you?,"Rooms, in all"\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n',
    "Eurostat by country": "Dataset: crops\n\ny,x\nGEO (Labels),\n",
}


@pytest.mark.parametrize("head", SUBHEADERS.values(), ids=SUBHEADERS)
def test_rows_under_the_header_are_skipped(read, head):
    result = read(head + "1,4\n2,7\n")
    assert (result["y"], result["x"], result.frame.rows.tolist()) == ([1, 2], [4, 7], [1, 2])
    assert list(result.warnings) == ["subheader-skipped"]


def test_eurostat_names_its_times_under_the_header(read):
    result = read("Dataset: crops,,\n,,\nGEO (Labels),Malta,Spain\nTIME,,\n2019,1,4\n2020,2,7\n", "TIME Spain")
    assert (result["TIME"], result["Spain"]) == ([2019, 2020], [4, 7])


@pytest.mark.parametrize(
    "content",
    [
        "y,x\nask,3\n1,4\n2,7\n",
        "car,y,x\nvan,ask,NA\nbus,1,4\ncab,2,7\n",
        "day,y,x\n2020-01-01,ask,shut\n2020-01-02,1,4\n2020-01-03,2,7\n",
        "y,x\nask,ask\n1,4\nask,5\n2,7\n3,8\n",
    ],
)
def test_a_first_row_with_bad_values_is_no_row_of_units(read, content):
    assert "line 2: 'y' holds 'ask'" in read.refusal(content)


@pytest.mark.parametrize("cell", ["Apr-18", "APR-18", "2018Apr", "2018 APR", "2018 Q2"])
def test_spelt_times(read, cell):
    days = (datetime.date(2018, 4, 1) - datetime.date(1970, 1, 1)).days
    assert read.column([cell], "time")["x:time"] == [days] == [parse_time(cell, None)]


def test_a_month_with_a_short_year_follows_the_rule_for_centuries(read):
    assert "short-years" in read.column(["Dec-99", "Jan-00"], "time").warnings
    assert "either century" in read.refusal("t\nJan-55\n", "t:time")
