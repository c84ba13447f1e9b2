from contextlib import ExitStack

import numpy as np
import pytest

from regdiag.errors import LimitError
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions

LAYOUTS = {
    "comma": "y,x\n1,4\n2,7\n",
    "semicolon": "y;x\n1;4\n2;7",
    "tab": "y\tx\n1\t4\n2\t7\n",
    "bar": "y|x\n1|4\n2|7\n",
    "aligned with spaces": "  y    x\n  1    4 \n  2    7\n",
    "sep line": "sep=:\ny:x\n1:4\n2:7\n",
    "byte-order mark and CRLF": "\ufeffy,x\r\n1,4\r\n2,7\r\n",
    "carriage returns": "y,x\r1,4\r2,7\r",
    "titles": 'Plot of y against x\n"Draft, 2020\n\ny,x\n1,4\n2,7\n',
    "padded titles": "Yields,,\n,,\ny,x,z\n1,4,\n2,7,\n",
    "title that holds the names": "y,x\ny,x,z\n1,4,0\n2,7,0\n",
    "comment that holds the names": "# y,x\ny,x\n1,4\n2,7\n",
    "column called #": "# y x\n1 1 4\n2 2 7\n",
    "case and spaces": " Y , X\n1,4\n2,7\n",
    "spaces before quotes": '"y", "x", "z"\n1, 4, "a, b"\n2, 7, "c"\n',
    "R row names": '"y" "x"\n"1" 1 4\n"2" 2 7\n',
    "R named rows": "y,x\nfiat,1,4\nsaab,2,7\n",
    "separator after each row": "y,x\n1,4,\n2,7,\n",
    "separator after the header": "y,x,\n1,4\n2,7\n",
    "blank rows": "y,x\n\n1,4\n,\n  \n , \n2,7\n,\n\n",
    "quoted line breaks": 'y,x,z\n1,4,"a\n3,3,""b"""\n2,7,5" nail\n',
    "notes": 'y,x\n1,4\n2,7\n\nSource: a survey\n"Wet" plots, if any, are left out\n',
    "padded notes": "z,y,x\na,1,4\nb,2,7\n,,\nSource: a survey,,\n",
    "bad unused columns": b"y,x,z,z\n1,4,\xe9,1\n2,7,Yes,yes\n",
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_same_table(read, content):
    result = read(content)
    assert (result["y"], result["x"], result.frame.rows.tolist()) == ([1, 2], [4, 7], [1, 2])
    assert not result.warnings


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "data.csv is empty"),
        ("y,x\n", "no data rows"),
        ("y,xx\n1,2\n", "no column 'x'. Did you mean 'xx'"),
        ("A title\n\nyy;xx\n1;2\n", "Did you mean 'yy'"),
        ("y,x,x\n1,2,3\n", "more than one column 'x'"),
        ("y,x\n1,2\n\n3\n4,5\n", "line 4 has 1 cell"),
        ("y,x\r\n1,2\r\n3,4,5\r\n6,7\r\n", "line 3 has 3 cells"),
        ("y,x\n9,5,2\n3,5,4\n", "line 2 has 3 cells"),
        ("y,x\n1,2\n3", "line 3 has 1 cell"),
        ("day,town,y,x\n2020-01-01,Ayr,1,2\n2020-01-02,Ay", "line 3 has 2 cells"),
        ('y,x,z\n1,2,"a\nb"\n3,4,"c\n5,6,d\n', "line 4: a quote"),
        ('y,x,z\n1,2,"a\n3,4,"b"\n', "line 2: a quote"),
        ('y,x,"z\n1,2,a\n3,4,b\n', "line 1: a quote"),
        ('y,x,z\n1,2,"a\nb"\n3,oops,c\n4,5,d\n', "line 4: 'x' holds 'oops'"),
        (b"y,x\n1,caf\xe9\n", "encoding="),
        ("y,x\n1,2\n".encode("utf-16"), "encoding="),
    ],
)
def test_damage_is_refused_with_its_place(read, content, words):
    assert words in read.refusal(content)


def test_a_value_is_not_taken_for_a_name(read):
    assert "no column 'male'" in read.refusal("sex,age\nmale,30\nfemale,40\n", "male")


def test_one_column_with_decimal_commas(read):
    assert read("x\n1,5\n2,5\n", "x")["x"] == [1.5, 2.5]


@pytest.mark.parametrize("typed", ["\t", "\\t", "tab"])
def test_separator_by_option(read, typed):
    assert read("y\tx\n1\t4\n", sep=typed)["x"] == [4]


def test_encodings(read):
    assert read("y,x\n1,café\n".encode("cp1252"), encoding="cp1252")["x"] == ["café"]
    assert read("y\tx\r\n1\tcafé\r\n".encode("utf-16"), encoding="utf-16")["x"] == ["café"]
    assert "unknown" in read.refusal("y,x\n1,2\n", encoding="klingon")
    assert "not ascii" in read.refusal("y,x\n1,é\n", encoding="ascii")


def test_names(tmp_path):
    (path := tmp_path / "names.csv").write_text(",Unnamed: 0, Rent ,ab,AB,e\u0301\n0,0,1,2,3,4\n", encoding="utf-8")
    with ExitStack() as cleanup:
        source = open_source(str(path), ["rent"], ReadOptions(), cleanup)
    assert source.columns == ["Rent", "ab", "AB", "é"]
    assert [source.resolve(name) for name in ("RENT", "AB", "é", "other")] == ["Rent", "AB", "é", None]


def test_two_spellings_of_one_column(read):
    assert "both mean" in read.refusal("y,x\n1,2\n", "y Y")


@pytest.mark.parametrize("start", [b"", b"y,x\n1,2\n"])
def test_a_line_over_the_limit(read, start):
    with pytest.raises(LimitError, match="16 MB"):
        read(start + b"7" * (17 << 20))


@pytest.mark.parametrize("separator", [",", " ", "\t", ", "])
@pytest.mark.parametrize("title", ["", "Run 3 of y on x\n"])
def test_a_header_as_numpy_writes_it(read, tmp_path, separator, title):
    np.savetxt(path := tmp_path / "saved.txt", [[1, 4], [2, 7]], delimiter=separator, header=f"{title}y{separator}x")
    result = read(path)
    assert (result["y"], result["x"], result.warnings) == ([1, 2], [4, 7], {})


def test_a_name_may_start_with_a_number_sign(read):
    assert read("#rooms,y\n3,1\n4,2\n", "y #rooms")["#rooms"] == [3, 4]
