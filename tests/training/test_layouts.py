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
        ("train/Veg/Cep/ train/Veg/Leek/ test/Veg/Fungi/Cep/", "Cep Leek Cep"),
        ("train/Ridge/fox/ train/Ridge/owl/ test/Brook/fox/", "fox owl fox"),
        ("fox/training_set/ fox/test_set/ owl/holdout/ unlabeled/", "fox fox owl -"),
        ("seg_train/seg_train/sea/ seg_train/seg_train/hill/ seg_pred/", "sea hill -"),
        ("fox/fox_train/ fox/fox_test/ owl/owl_train/ owl/owl_test/", "fox fox owl owl"),
        ("fox/100MEDIA/ fox/101MEDIA/", "fox fox"),
        ("bullet_train/ tram/", "bullet_train tram"),
        ("birds/cover.jpg birds/jay/ birds/owl/", "- jay owl"),
        (
            "train/ant/ train/bee/ val/ant_1.jpg val/ant_2.jpg val/bee_1.jpg val/bee_2.jpg",
            "ant bee ant ant bee bee",
        ),
        ("ant_train_1.jpg ant_test_1.jpg bee_train_1.jpg bee_test_1.jpg", "ant ant bee bee"),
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
    paths = "all/Ridge/fox/ all/Ridge/owl/ all/Brook/fox/ all/Brook/owl/"
    with pytest.raises(InputError, match=r"inner \(fox, owl\), --classes outer \(Brook, Ridge\)"):
        named_photos(lay_out(tmp_path, paths))
    assert labels_of(tmp_path, paths, "inner") == "fox owl fox owl"
    assert labels_of(tmp_path, paths, "outer") == "Ridge Ridge Brook Brook"
    assert labels_of(tmp_path, paths, "path") == "Ridge/fox Ridge/owl Brook/fox Brook/owl"


@pytest.mark.parametrize(
    ("paths", "doubt"),
    [
        ("Ridge/fox/ Ridge/owl/ Brook/fox/ Brook/hare/", "Brook/fox and Ridge/fox are named alike"),
        ("fox/clip1/ fox/clip2/ owl/clip3/", "fox/clip1 and owl/clip3 are named alike"),
        ("fox/Moor/2025/ owl/Moor/2026/", "fox/Moor and owl/Moor are named alike"),
        ("fox/ fox/more/ owl/", "fox holds photos, and so does fox/more"),
    ],
)
def test_inner_folders_that_may_be_no_classes_are_refused(tmp_path, paths, doubt):
    with pytest.raises(InputError, match=doubt):
        named_photos(lay_out(tmp_path, paths))


def test_years_are_classes_when_the_user_says_so(tmp_path):
    assert labels_of(lay_out(tmp_path, "2019/ 2020/"), "2019/ 2020/", "inner") == "2019 2020"


EDGE_IMPULSE = {
    "files": [{"path": f"{n}.jpg", "label": {"label": x}} for n, x in enumerate(["fox", "owl"])]
}
COCO = {
    "images": [{"id": f"i{n}", "file_name": f"train/{n}.jpg"} for n in (0, 1)],
    "categories": [{"id": 7, "name": "fox"}, {"id": 8, "name": "owl"}],
    "annotations": [{"image_id": f"i{n}", "category_id": 7 + n} for n in (0, 1)],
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
        ("labels.csv", "File,RelativePath,Count,Species\n0.jpg,train,1,fox\n1.jpg,train,2,owl\n"),
        ("labels.csv", "shot,label\nC:\\set\\train\\0.jpg,fox\nC:\\set\\train\\1.jpg,owl\n"),
        ("coco.json", json.dumps(COCO)),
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


@pytest.mark.parametrize(
    "text",
    [
        "file,split\n0.jpg,train\n1.jpg,test\n2.jpg,train\n3.jpg,test\n",
        "file,width\n0.jpg,64\n1.jpg,96\n2.jpg,64\n3.jpg,96\n",
        "file,at_night\n0.jpg,1\n1.jpg,0\n2.jpg,1\n3.jpg,1\n",
        "file,note\n0.jpg,dark\n1.jpg,wet\n",
        "file,width,height\n0.jpg,64,48\n",
        "id,name\n0,owl\n1,jay\n",
        "file,label\n0.jpg,0\n1.jpg,0\n2.jpg,1\n3.jpg,1\n",
    ],
)
def test_a_table_of_other_things_leaves_the_folders_as_the_classes(tmp_path, text):
    paths = "fox/0.jpg fox/1.jpg owl/2.jpg owl/3.jpg"
    assert labels_of(lay_out(tmp_path, paths, **{"a.csv": text}), paths) == "fox fox owl owl"


@pytest.mark.parametrize(
    "text",
    [
        "file,label\n0.jpg,fox\n1.jpg,fox\n2.jpg,fox\n3.jpg,owl\n",
        "file,animal\n0.jpg,fox\n1.jpg,owl\n2.jpg,fox\n3.jpg,owl\n",
    ],
)
def test_a_table_that_contradicts_the_folders_is_refused_until_the_user_chooses(tmp_path, text):
    paths = "Ridge/0.jpg Ridge/1.jpg Brook/2.jpg Moor/3.jpg"
    with pytest.raises(InputError, match="To use those, give --classes table"):
        named_photos(lay_out(tmp_path, paths, **{"a.csv": text}))
    assert {*labels_of(tmp_path, paths, "table").split()} == {"fox", "owl"}
    assert labels_of(tmp_path, paths, "inner") == "Ridge Ridge Brook Moor"


def test_an_ambiguous_table_never_leaves_the_stations_as_the_classes(tmp_path):
    table = {"a.csv": "File,Species,Category\n0.jpg,fox,mammal\n1.jpg,owl,bird\n"}
    with pytest.raises(InputError, match="could be 'Species' or 'Category'"):
        named_photos(lay_out(tmp_path, "Ridge/0.jpg Brook/1.jpg", **table))


def test_one_split_may_be_in_folders_and_another_in_a_file(tmp_path):
    paths = "train/n01/images/ train/n02/images/ val/images/a.jpg val/images/b.jpg"
    table = {"val/val_annotations.txt": "a.jpg\tn02\t0\t9\nb.jpg\tn01\t3\t8\n"}
    assert labels_of(lay_out(tmp_path, paths, **table), paths) == "n01 n02 n02 n01"


def joined(tmp_path, *layouts, names=(), level=None):
    sources = [lay_out(tmp_path / str(n), paths) for n, paths in enumerate(layouts)]
    return list(gather(sources, names, level, tmp_path).photos.values())


def test_spellings_of_one_name_are_one_class(tmp_path):
    found = joined(tmp_path, "train/e\u0301lan/ val/\xc9lan/ val/Blue_Tit/", "blue-tit/ \xe9lan/")
    assert sorted(found) == ["Blue_Tit"] * 2 + ["\xe9lan"] * 3


def test_a_short_name_joins_the_one_class_that_it_can_mean(tmp_path):
    names = ["Fruit/Banana", "tench, Tinca tinca"]
    assert sorted(joined(tmp_path / "a", "banana/ Tench/", names=names)) == names
    assert len({*joined(tmp_path / "b", "Apple/ Juice/Apple/", level="path")}) == 2
    with pytest.raises(InputError, match="'apple' could be 'Fruit/Apple' or 'Juice/Apple'"):
        joined(tmp_path / "c", "Fruit/Apple/ Juice/Apple/", "apple/", level="path")


def test_a_folder_is_found_by_name_before_any_id(tmp_path):
    labels = Labels(["cat", "tench"], {"1": 1, "n01440764": 1})
    assert [*labelled_photos(lay_out(tmp_path, "cat/1/ n01440764/"), labels).values()] == [0, 1]


def test_a_split_is_not_taken_for_a_class_of_the_same_name(tmp_path):
    found = labelled_photos(lay_out(tmp_path, "bus/train/ train/train/"), ["bus", "train"])
    assert [*found.values()] == [0, 1]
