import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.classes import Classes, Naming
from edge.core.errors import InputError
from edge.core.labels import Labels
from edge.core.lessons import lessons_in_use
from edge.core.names import name_key

NAMES = st.sampled_from(["a", "A", "b", "c", "d e", "D_E", "caf\u00e9", "cafe\u0301"])


def renamed(classes, old, new):
    return classes.named(classes.renaming(old, new))


@given(st.lists(st.tuples(st.sampled_from(["teach", "rename", "retire", "restore"]), NAMES, NAMES)))
def test_any_changes_agree_with_a_plain_model(changes):
    classes, outputs = Classes.of(["a", "b", "c"]), ["a", "b", "c"]
    is_retired = dict.fromkeys(outputs, False)
    for verb, name, new in changes:
        key, new_key = name_key(name), name_key(new)
        if verb == "teach":
            classes = classes.with_taught(name)
            is_retired.setdefault(key, False)
        elif key not in is_retired:
            with pytest.raises(InputError, match="No class is called"):
                classes.retiring(name)
        elif verb == "rename":
            classes = renamed(classes, name, new)
            is_retired.setdefault(new_key, is_retired.pop(key))
            outputs = [new_key if each == key else each for each in outputs]
        else:
            classes = classes.named(classes.retiring(name, verb == "retire"))
            is_retired[key] = verb == "retire"
        assert [*map(name_key, classes.labels[:3])] == outputs
        live = sorted(name_key(classes.labels[k]) for k in classes.live)
        assert live == sorted(key for key, retired in is_retired.items() if not retired)
        assert {classes.find(key) for key in is_retired} == {*classes.live, *classes.retired}


def test_names_can_be_swapped_at_once():
    assert Classes.of(["a", "b"]).named(Naming({"a": "b", "b": "a"})).labels == ("b", "a")


def test_namesakes_stay_apart_until_they_are_merged():
    classes = Classes.of(["crane", "crane", "tench, Tinca tinca"])
    with pytest.raises(InputError, match="'crane@0' or 'crane@1'"):
        classes.renaming("crane", "bird")
    assert renamed(classes, "crane@1", "hoist").labels[:2] == ("crane", "hoist")
    assert renamed(classes, "crane@1", "crane@0").merged == {1: 0}
    assert renamed(classes, "crane@0", "tinca tinca").labels[0] == "tench, Tinca tinca"


def test_a_class_keeps_its_id_and_is_followed_through_renames():
    classes = renamed(renamed(Classes.of(Labels(["a", "b"], {"n01": 1})), "b", "c"), "c", "d")
    assert (classes.find("N01"), classes.follow("b"), classes.find("b")) == (1, 1, None)


def test_a_vacant_place_is_kept_and_then_used_again():
    classes = Classes.of([]).with_taught("a").with_taught("b").without(0)
    assert (classes.state(0), classes.find("a"), classes.find("b")) == ("vacant", None, 1)
    assert classes.with_taught("c").labels == ("c", "b")
    assert classes.without(1).labels == ()


@given(st.lists(st.integers(1, 40_000), max_size=8))
def test_the_lessons_in_use_fill_the_learner_and_spare_the_rare_classes(counts):
    used = lessons_in_use(dict(enumerate(counts)), 100)
    assert sum(used.values()) == min(sum(counts), 20_000)
    for index, count in enumerate(counts):
        assert used[index] == count or count > used[index] >= max(used.values()) - 1
