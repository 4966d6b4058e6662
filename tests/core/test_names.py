import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.core.names import ClassNames

NAMES = ClassNames(["tench, Tinca tinca", "crane", "crane", "pickup_truck", "café", "Bay", "bay"])


@pytest.mark.parametrize(
    ("typed", "index"),
    [
        ("TENCH", 0),
        ("tinca tinca", 0),
        ("crane@2", 2),
        ("Pickup Truck", 3),
        ("cafe\u0301", 4),
        ("bay", 6),
    ],
)
def test_a_name_is_found_as_people_type_it(typed, index):
    assert NAMES.find(typed) == index


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("crane", "Write 'crane@1' or 'crane@2'"),
        ("BAY", "2 classes"),
        ("crane@3", "No class"),
        ("pickup_truk", "Did you mean 'pickup_truck'"),
    ],
)
def test_an_unknown_or_ambiguous_name_is_refused(typed, expected):
    with pytest.raises(InputError, match=expected):
        NAMES.find(typed)


@given(st.lists(st.text("aA ./\\<>=é_-,", min_size=1, max_size=60), min_size=1, max_size=8))
def test_folder_names_are_safe_distinct_and_read_back(labels):
    names = ClassNames(labels)
    folders = [names.folder_name(index) for index in range(len(labels))]
    assert [names.find(folder) for folder in folders] == list(range(len(labels)))
    assert len({folder.casefold() for folder in folders}) == len(labels)
    assert not any(set(folder) & set("./\\<>") for folder in folders)
