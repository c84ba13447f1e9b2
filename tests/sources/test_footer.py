import pytest

ROWS = "name,y,x\na,1,10\nb,2,30\nc,4,20\nd,6,50\n"


@pytest.mark.parametrize(
    "last",
    ["Total,13,110", "TOTAL:,13,", "Mean,3.3,27.5", ",13,110", "e,13,110", "Total,Total,110", "Sum,13,110\nMean,3,28"],
)
def test_totals_are_dropped_with_a_warning(read, last):
    result = read(f"{ROWS}{last}\n\nSource: mine\n")
    assert result["y"] == [1, 2, 4, 6]
    assert list(result.warnings) == ["totals-row"]


@pytest.mark.parametrize(
    "last",
    [
        "Mean,3.25,27.5\nSD,2.22,17.08",
        "Total,13,110\nCount,4,4",
        "Min,1,10\nMax,6,50\nAverages,3.25,27.5\nMedian,3,25\nStd. Dev.,2.22,17.08",
    ],
)
def test_other_statistics_go_with_a_total_or_mean(read, last):
    result = read(ROWS + last)
    assert (result["y"], list(result.warnings)) == ([1, 2, 4, 6], ["totals-row"])


@pytest.mark.parametrize("name", ["Max", "Total Recall"])
def test_a_name_above_a_total_is_data_if_the_total_counts_it(read, name):
    assert read(f"{ROWS}{name},70,900\nTotal,83,1010")["y"] == [1, 2, 4, 6, 70]


@pytest.mark.parametrize("last", ["e,13,111", "e,3.25,27.5", "e,NA,NA", "Max,3,27", "SD,3,27"])
def test_other_last_rows_are_data(read, last):
    result = read(ROWS + last)
    assert (result.loaded.rows, result.warnings) == (5, {})


def test_a_chance_match_in_one_column_is_data(read):
    assert read("g,y\na,1\nb,0\na,1\nb,0\na,2\n", "y g").loaded.rows == 5


def test_a_total_that_does_not_match_is_kept_with_a_warning(read):
    result = read(ROWS + "Total,99,999\n")
    assert result.loaded.rows == 5
    assert "line 6" in result.warnings["totals-row-kept"]


def test_a_note_that_looks_like_data_gets_a_warning(read):
    assert "line 6" in read(ROWS + "e,later,later\n").warnings["note-skipped"]


def test_each_file_has_its_own_total(read, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(ROWS + "Total,13,110\n")
    assert read(tmp_path)["y"] == [1, 2, 4, 6] * 2


def test_new_rows_all_count(read):
    result = read(ROWS + "Total,13,110\ne,,\nSource: mine\n", expected="number number")
    assert (result["y"], result.warnings) == ([1, 2, 4, 6, 13, None], {})
