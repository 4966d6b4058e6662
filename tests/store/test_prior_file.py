import numpy as np
import pytest

from edge.core.errors import InputError
from edge.store.prior_file import read_prior, write_prior

LABELS = ["red", "green, lime", "blue"]


@pytest.mark.parametrize(
    "text",
    [
        "red,30\nblue,10",
        "\ufefflabel,count\r\n\r\nRed, 30\r\nBLUE,10\r\n,\r\n",
        "Counts of 2026\nlabel;count\nred;30\ngreen, lime;0\nblue;10",
        'red\t75%\n"green, lime"\t0\nblue\t25 %',
        "red;7,5\nblue;2,5",
        'red,"1,200"\nblue,400',
        "red;1 200,0\nblue;400",
        "red;3.000\nblue;1.000",
        "30,red\n10,blue",
        "id,label,count,note\n0,red,30,most days\n1,blue,10,",
        ",label,count,percent of 2025\n0,red,30,9\n1,blue,10,91",
        "Sales in May\n\nlabel,count\nred,30\nblue,10\nTotal,40",
        '{"red": 30, "Blue": 10}',
        "     10 blue\n      0 green, lime\n     30 red\n",
        '  30 "red"\n   1 "label"\n  10 "blue"\n',
        "red    30\nblue   10",
    ],
)
def test_counts_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert read_prior(tmp_path / "p.csv", LABELS).tolist() == [0.75, 0, 0.25]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("p.csv", "red,1\nblu,2", "Did you mean 'blue'"),
        ("p.txt", "      1 red\n      2 blu", "Did you mean 'blue'"),
        ("p.csv", "red,1\nRed,2", "given twice"),
        ("p.csv", "red,-1", "0 or more"),
        ("p.csv", "red,nan", "0 or more"),
        ("p.csv", "red;12.500\nblue;2", "'12.500' is ambiguous"),
        ("p.csv", "red;12,125\nblue;2", "'12,125' is ambiguous"),
        ("p.csv", "red,12,500\nblue,2", "line 1 is ambiguous: the count could be '12' or '500'"),
        ("p.csv", "label,count\nred,12,500\nblue,2", "line 2 is ambiguous"),
        ("p.csv", "red;1,5\nblue;2.5", "different decimal marks"),
        ("p.csv", "blu,2\nred,1", "Did you mean 'blue'"),
        ("p.csv", "red,many\nblue,2", "line 1: expected a label and a number"),
        ("p.csv", "red,\nblue,2", "line 1: expected a label and a number"),
        ("p.csv", "red\nblue", "a label and its count"),
        ("p.csv", "red,0", "No class has a count"),
        ("p.json", '{"version": 1, "prior": {"red": 1, "red": 2}}', "given twice"),
        ("p.json", '{"red": "many"}', "not a prior file"),
        ("p.json", '{"version": 2, "prior": {}}', "version 2"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=expected):
        read_prior(tmp_path / name, LABELS)


def test_an_exported_prior_reads_back_whatever_the_labels(tmp_path):
    labels, prior = ["crane", "crane", "=1+1", 'a"b'], np.array([0.1, 0.2, 0.3, 0.4])
    write_prior(tmp_path / "p.json", labels, prior)
    assert read_prior(tmp_path / "p.json", labels) == pytest.approx(prior)
