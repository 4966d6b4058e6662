"""Data sets as people and tools lay them out. The photos are empty files, since none is read."""

import json

import pytest

from edge.core.errors import InputError
from edge.core.labels import Labels
from edge.training.classes import gather
from edge.training.layouts import named_photos
from edge.video.photo_sets import labelled_photos


def lay_out(folder, paths, **texts):
    """A path that ends in a slash is a folder with one photo."""
    for path in paths.split():
        photo = folder / (f"{path}1.jpg" if path.endswith("/") else path)
        photo.parent.mkdir(parents=True, exist_ok=True)
        photo.touch()
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def labels_of(folder, paths, level=None):
    """Each path's label in turn, with a dash for a photo that is left out."""
    found = named_photos(folder, level)
    photos = (folder / (f"{x}1.jpg" if x.endswith("/") else x) for x in paths.split())
    return " ".join(found.get(photo, "-") for photo in photos)


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        ("train/fox/ train/owl/ val/fox/ test/owl/", "fox owl fox owl"),
        ("001_wren/train/ 001_wren/test/ 102_crow/train/", "001_wren 001_wren 102_crow"),
        ("StationA/fox/ StationA/owl/ StationB/fox/ StationB/owl/", "fox owl fox owl"),
        ("fox/Site_1/ fox/site-2/ owl/cam03/100RECNX/ owl/2026-05/", "fox fox owl owl"),
        ("Fruit/Apple/ Fruit/Pear/ Juice/Apple/", "Fruit/Apple Pear Juice/Apple"),
        ("train/fox/ train/owl/ test/", "fox owl -"),
        ("fox/ owl/ train/ test/ 100MEDIA/ loose.jpg", "fox owl - - - -"),
        ("fox/ owl/ 2026/", "fox owl -"),
        ("bus/ car/ train/", "bus car train"),
        ("test/bus/ test/car/ test/train/", "bus car train"),
        ("2001/ 4011/ 4053/ 20261234/", "2001 4011 4053 20261234"),
        ("cards/ camel/ days/", "cards camel days"),
        (
            "train/cat.0.jpg train/cat.1.jpg train/dog.0.jpg train/dog.1.jpg test1/7.jpg",
            "cat cat dog dog -",
        ),
        (
            "set/train/ant.k3x.jpg set/train/bee.9q.jpg set/val/ant.a1.jpg set/val/bee.b.jpg",
            "ant bee ant bee",
        ),
        ("blue_tit_1.jpg blue_tit_12.jpg owl(2).jpg owl3.jpg", "blue_tit blue_tit owl owl"),
        ("fox/a_1.jpg fox/a_2.jpg fox/b_1.jpg fox/b_2.jpg", "fox fox fox fox"),
    ],
)
def test_the_classes_are_found(tmp_path, paths, labels):
    assert labels_of(lay_out(tmp_path, paths), paths) == labels


@pytest.mark.parametrize(
    "paths",
    [
        "train/ test/",
        "training/ testing/",
        "cam1/ cam2/",
        "train/IMG_1.jpg train/IMG_2.jpg test/DSC_1.jpg test/DSC_2.jpg",
        "train/train_1.jpg train/train_2.jpg test/test_1.jpg test/test_2.jpg",
        "a1f3.jpg b77c.jpg ce01.jpg d2d2.jpg",
    ],
)
def test_photos_with_no_class_are_refused_with_what_was_expected(tmp_path, paths):
    with pytest.raises(InputError, match="need one folder a class"):
        named_photos(lay_out(tmp_path, paths))


def test_crossed_folders_are_refused_until_the_user_chooses(tmp_path):
    paths = "Ridge/fox/ Ridge/owl/ Brook/fox/ Brook/owl/"
    with pytest.raises(InputError, match=r"inner \(fox, owl\), --classes outer \(Brook, Ridge\)"):
        named_photos(lay_out(tmp_path, paths))
    assert labels_of(tmp_path, paths, "inner") == "fox owl fox owl"
    assert labels_of(tmp_path, paths, "outer") == "Ridge Ridge Brook Brook"
    assert labels_of(tmp_path, paths, "path") == "Ridge/fox Ridge/owl Brook/fox Brook/owl"


def test_years_are_classes_when_the_user_says_so(tmp_path):
    assert labels_of(lay_out(tmp_path, "2019/ 2020/"), "2019/ 2020/", "inner") == "2019 2020"


EDGE_IMPULSE = {
    "files": [{"path": f"{n}.jpg", "label": {"label": x}} for n, x in enumerate(["fox", "owl"])]
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train/info.labels", json.dumps(EDGE_IMPULSE)),
        ("train/_classes.csv", "filename, owl, fox\n0.jpg, 0, 1\n1.jpg, 1, 0\n"),
        (
            "train/metadata.jsonl",
            '{"file_name": "0.jpg", "label": "fox"}\n{"file_name": "1.jpg", "label": "owl"}',
        ),
        ("train.csv", "id,breed\n0,fox\n1,owl\n"),
        (
            "labels.csv",
            "\ufeffSurvey\r\n\r\nSpecies;Count;File\r\nfox;1;train\\0.JPG\r\nowl;2;train\\1.JPG\r\n",
        ),
        ("labels.tsv", "train/0.jpg\tfox\ntrain/1.jpg\towl\n"),
        ("train.txt", "0.jpg fox\n1.jpg owl\n"),
    ],
)
def test_labels_may_stand_in_a_file(tmp_path, name, text):
    paths, guesses = "train/0.jpg train/1.jpg test/0.jpg", "file,label\ntest/0.jpg,fox\n"
    lay_out(tmp_path, paths, **{name: text, "sample_submission.csv": guesses})
    assert labels_of(tmp_path, paths) == "fox owl -"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("file,fox,owl\nval/0.jpg,1,1\nval/1.jpg,0,1\n", "can have one class"),
        ("file,species,category\nval/0.jpg,fox,mammal\n", "could be 'species' or 'category'"),
        ("file,label\n0.jpg,fox\n", "Give its path"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, fault):
    lay_out(tmp_path, "val/0.jpg val/1.jpg test/0.jpg", **{"labels.csv": text})
    with pytest.raises(InputError, match=fault):
        named_photos(tmp_path)


def test_a_table_outranks_folders_of_places_but_not_folders_of_classes(tmp_path):
    table = {"labels.csv": "file,label\n0.jpg,fox\n1.jpg,owl\n2.jpg,owl\n"}
    places, corrected = "Ridge/0.jpg Ridge/1.jpg Brook/2.jpg", "fox/0.jpg fox/1.jpg owl/2.jpg"
    assert labels_of(lay_out(tmp_path / "a", places, **table), places) == "fox owl owl"
    assert labels_of(lay_out(tmp_path / "b", corrected, **table), corrected) == "fox fox owl"


def joined(tmp_path, *layouts, names=()):
    sources = [lay_out(tmp_path / str(n), paths) for n, paths in enumerate(layouts)]
    return list(gather(sources, names, None, tmp_path).photos.values())


def test_spellings_of_one_name_are_one_class(tmp_path):
    found = joined(tmp_path, "train/e\u0301lan/ val/\xc9lan/ val/Blue_Tit/", "blue-tit/ \xe9lan/")
    assert sorted(found) == ["Blue_Tit"] * 2 + ["\xe9lan"] * 3


def test_a_short_name_joins_the_one_class_that_it_can_mean(tmp_path):
    names = ["Fruit/Banana", "tench, Tinca tinca"]
    assert sorted(joined(tmp_path / "a", "banana/ Tench/", names=names)) == names
    assert len({*joined(tmp_path / "b", "Apple/ Juice/Apple/")}) == 2
    with pytest.raises(InputError, match="'apple' could be 'Fruit/Apple' or 'Juice/Apple'"):
        joined(tmp_path / "c", "Fruit/Apple/ Juice/Apple/", "apple/")


def test_a_folder_is_found_by_name_before_any_id(tmp_path):
    labels = Labels(["cat", "tench"], {"1": 1, "n01440764": 1})
    assert [*labelled_photos(lay_out(tmp_path, "cat/1/ n01440764/"), labels).values()] == [0, 1]
