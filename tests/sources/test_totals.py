"""Real rows that only look like totals."""

import pytest

PEOPLE = "Ann,10,1\nBob,20,3\nCy,15,2\nDi,30,5\nEd,22,4\n"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (PEOPLE + "Max,18,2\nTotal,115,17\n", [10, 20, 15, 30, 22, 18]),
        (PEOPLE + "SD,17,3\nAverage,19,3\n", [10, 20, 15, 30, 22, 17]),
        ("Average,71.3,3\n" + PEOPLE, [71.3, 10, 20, 15, 30, 22]),
        ("Total,184.2,3\n" + PEOPLE, [184.2, 10, 20, 15, 30, 22]),
        ("BP,280,2\nShell,310,3\nTotal,184,5\nEni,90,1\n", [280, 310, 184, 90]),
        ("a,5,4\nb,1,1\nc,2,0\nd,0,2\ne,1,1\nf,1,0\n", [5, 1, 2, 0, 1, 1]),
        (PEOPLE + "Median,50,3\n", [10, 20, 15, 30, 22, 50]),
    ],
)
def test_a_row_that_matches_by_chance_is_data(read, rows, expected):
    assert read("name,y,x\n" + rows, "y x")["y"] == expected


def test_a_statistic_is_named_in_the_column_of_the_total(read):
    rows = "a,10,1,Y\nb,20,3,Y\nc,15,2,Y\nd,1,0,N\nTotal,46,6,\n"
    assert read("name,y,x,flag\n" + rows, "y x")["y"] == [10, 20, 15, 1]


def test_rows_below_a_subtotal_are_no_notes_if_they_hold_the_used_numbers(read):
    rows = PEOPLE.replace("\n", ",1\n") + "Subtotal,97,15,5\nFay,5,4,\nGil,9,7,\n"
    assert "more rows follow" in read.refusal("name,y,x,z\n" + rows, "y x")
