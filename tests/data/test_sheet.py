import pytest

from nnstudio.data.sheet import parse_sheet
from nnstudio.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "layer,time_ms\na,1.5\nb,1200.25\n",
        "Board 7\n\nLAYER;Time (ms)\n;\na;1,5\nb;1.200,25\n",
        'layer,time_ms\na,1.5\n\nb,"1,200.25"\n',
        "```csv\nlayer,time_ms\na,1.5\nb,1200.25\nTotal,1201.75\n```\n",
        "layer\ttime_ms\na\t1,5\nb\t1 200,25\n",
        "| layer | time ms |\n|---|--:|\n| a | 1.5 |\n| b | 1200.25 |\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    sheet = parse_sheet(text, "t.csv", ["layer"], ["time_ms"])
    assert [line.cells["layer"] for line in sheet.lines] == ["a", "b"]
    assert sheet.numbers("time_ms") == [1.5, 1200.25]


def test_a_comma_that_could_mean_two_things_is_not_guessed():
    with pytest.raises(InputError, match=r"line 2.*decimals or a thousands separator"):
        parse_sheet("layer;time\na;1,234\n", "t.csv", ["layer"], ["time"]).numbers("time")
