import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.core.storage import read_text
from edge.core.tables import as_cell, read_amounts

LETTERS = st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "saved.txt"


@given(st.lists(st.text(LETTERS)), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_unicode_text_reads_back(file, lines, encoding):
    file.write_bytes("\r\n".join(lines).encode(encoding))
    assert read_text(file) == "\n".join(lines)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Rötel\nGrünfink\nMésange bleue"),
        ("cp1252", "écureuil\nmésange\nlièvre\nhérisson"),
        ("cp1250", "żubr\nłoś\nryś\nwiewiórka"),
        ("cp1250", "liška\nježek\nkočka\njeřáb"),
        ("cp1251", "лиса\nволк\nмедведь"),
        ("shift_jis", "キツネ\nタヌキ\n鹿"),
    ],
)
def test_an_older_encoding_is_read_and_named(file, encoding, text, caplog):
    file.write_bytes(text.encode(encoding))
    assert read_text(file) == text
    assert "does not state its encoding, and is read as" in caplog.text
    caplog.clear()
    file.write_bytes(text.encode())
    assert (read_text(file), caplog.text) == (text, "")


@given(
    st.lists(st.integers(1, 10**9), min_size=1, max_size=5),
    st.integers(0, 3),
    st.sampled_from([".,", ",.", ", ", ".'"]),
)
def test_a_column_keeps_its_proportions_or_is_refused(numbers, places, marks):
    style = str.maketrans(".,", marks)
    cells = [f"{number / 10**places:,.{places}f}".translate(style) for number in numbers]
    try:
        amounts = read_amounts(cells, ";")
    except InputError as refusal:
        assert "ambiguous" in str(refusal)  # noqa: PT017
    else:
        assert [x / amounts[0] for x in amounts] == pytest.approx([x / numbers[0] for x in numbers])


def test_only_a_formula_gets_an_apostrophe():
    assert [*map(as_cell, ["=1+1", " @x", "a=b", -1.5])] == ["'=1+1", "' @x", "a=b", -1.5]
