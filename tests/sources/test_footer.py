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


@pytest.mark.parametrize("first", ["Total,13,110", "Total,13,7", "Total population,13,", "United States,13,110"])
def test_a_total_may_come_first(read, first):
    result = read(ROWS.replace("\n", f"\n{first}\n", 1))
    assert (result["y"], result.frame.rows.tolist()) == ([1, 2, 4, 6], [1, 2, 3, 4])
    assert "first row" in result.warnings["totals-row"]


@pytest.mark.parametrize(
    ("first", "warnings"), [("Total Recall,3,99", []), ("e,13,111", []), ("Total,99,999", ["totals-row-kept"])]
)
def test_other_first_rows_are_data(read, first, warnings):
    result = read(ROWS.replace("\n", f"\n{first}\n", 1))
    assert (result.loaded.rows, list(result.warnings)) == (5, warnings)


def test_a_note_with_a_number_goes_with_the_total_above_it(read):
    result = read(ROWS + "Total,13,110\nUpdated,2021,\n", "y x")
    assert (result["y"], list(result.warnings)) == ([1, 2, 4, 6], ["totals-row"])


@pytest.mark.parametrize(
    "rest",
    [
        "Total,13,110\ne,5,70",
        "East Total,13,110\ne,5,70\nf,2,10\nWest Total,7,80\nGrand Total,20,190",
        "Subtotal,13,110\ne,5,70\nf,2,10\nSubtotal,7,80",
    ],
)
def test_a_total_among_the_data_is_refused(read, rest):
    assert "line 6 is a total of the rows above it" in read.refusal(ROWS + rest)


def test_a_total_that_recurs_is_a_category(read):
    result = read("sex,y,x\nF,1,10\nM,2,30\nTotal,3,40\nF,4,20\nM,6,50\nTotal,10,70\n")
    assert (result.loaded.rows, result.warnings) == (6, {})


@pytest.mark.parametrize(("last", "fields"), [("3,99", "y x"), ("3,99", "y"), ("3,28", "y x")])
def test_a_name_that_starts_with_total_is_data_though_near_the_mean(read, last, fields):
    assert read(f"{ROWS}Total Recall,{last}", fields)["y"] == [1, 2, 4, 6, 3]


@pytest.mark.parametrize(
    ("last", "fields", "rows"),
    [(",3.25,27.5", "y x", 4), ("Total sample,3.25,27.5", "y x", 4), (",3.25,27.5", "y", 5), (",3,28", "y x", 5)],
)
def test_means_without_their_label_must_match_closely_in_two_columns(read, last, fields, rows):
    assert read(ROWS + last, fields).loaded.rows == rows


def test_a_last_total_that_counts_the_first_goes_with_it(read):
    result = read(ROWS.replace("\n", "\nAll regions,13,110\n", 1) + "Total,26,220\n")
    assert result["y"] == [1, 2, 4, 6]
    assert "first row and the last row" in result.warnings["totals-row"]
