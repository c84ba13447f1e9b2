import os
import shlex
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from regdiag.mentions import CommandCall
from regdiag.render.command_lines import Flags, command_line
from regdiag.render.text import printable
from regdiag.render.wrapping import wrap, wrap_command


def as_read_by_sh(line):
    done = subprocess.run(
        ["sh", "-c", f'regdiag() {{ printf "%s\\0" "$@"; }}; {line}'], capture_output=True, check=True
    )
    return [os.fsdecode(word) for word in done.stdout.split(b"\0")[:-1]]


@given(st.lists(st.text("a -%\\'\"!$`()é\t\n\x1b\u202e\udce9").map(lambda word: word.rstrip("\n")), min_size=1))
def test_a_shell_reads_back_any_words_from_the_wrapped_line(words):
    line = command_line(["regdiag", *words])
    assert printable(line) == line
    assert as_read_by_sh("\n".join(wrap_command(line, 30, indent=4))) == words


def test_a_formula_is_put_on_one_line_but_its_names_are_kept():
    assert Flags().call(CommandCall("fit", "a.csv", "y ~ a +\n    b")) == "regdiag fit a.csv 'y ~ a + b'"
    assert as_read_by_sh(Flags().call(CommandCall("fit", "a.csv", "y ~\n`a\tb`")))[2] == "y ~ `a\tb`"


def test_a_call_keeps_leading_dashes_apart_from_options():
    call = CommandCall(
        "fit", "my data.csv", "-y ~ x", {"cluster": ("a", "b"), "iterate": False, "hac_lags": 0, "where": None}
    )
    expected = "regdiag fit --cluster a --cluster b --hac-lags 0 -- 'my data.csv' '-y ~ x'"
    assert shlex.split(Flags().call(call)) == shlex.split(expected)


def test_punctuation_stays_with_a_lag():
    assert wrap("With lag(x, 2), x moves to lag(x, 3).", 80) == ["With lag(x, 2), x moves to lag(x, 3)."]
