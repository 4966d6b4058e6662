import pytest

from edge.core.errors import InputError
from edge.model.labels import check_count, metadata_labels, read_labels

PETS = ("cat", "guinea pig", "émeu")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cat\nguinea pig\némeu", PETS),
        ("\ufeffcat \r\n\r\n guinea pig\r\némeu\r\n\r\n", PETS),
        ("0 cat\n1 guinea pig\n2 émeu\n", PETS),
        ("2\témeu\n0\tcat\n1\tguinea pig\n", PETS),
        ("1. cat\n2. guinea pig\n3. émeu\n", PETS),
        ("0:cat\n1:guinea pig\n2:émeu\n", PETS),
        ('0,cat\n1,"guinea pig"\n2,émeu\n', PETS),
        ("n01440764 tench, Tinca tinca\nn01443537 goldfish\n", ("tench, Tinca tinca", "goldfish")),
        ("cat\nguinea\xa0pig\némeu", PETS),
        ("0 7 up\n1 cola\n", ("7 up", "cola")),
        ("0) cat\n1) guinea pig\n2) émeu\n", PETS),
        ("0 - cat\n1 - guinea pig\n2 - émeu\n", PETS),
        ("émeu 2\ncat 0\nguinea pig 1\n", PETS),
        ("id name\n0 cat\n1 guinea pig\n2 émeu\n", PETS),
        ("names:\n  0: cat\n  1: guinea pig\n  2: émeu\n", PETS),
        ('"cat",\n"guinea pig",\n"émeu"\n', PETS),
        ("{0: 'cat',\r\n 1: 'guinea pig',\r\n 2: 'émeu'}\r\n", PETS),
        ("['cat', 'guinea pig', 'émeu']", PETS),
        ("[none]\ncat\n", ("[none]", "cat")),
        # Numbers that are part of the names.
        ("7 up\ncola\n", ("7 up", "cola")),
        ("30 limit\n50 zone\n", ("30 limit", "50 zone")),
        ("1 euro\n2 euro\n", ("1 euro", "2 euro")),
        ("1 star\n2 stars\n3 stars\n", ("1 star", "2 stars", "3 stars")),
        ("empty\n1 egg\n2 hens\n", ("empty", "1 egg", "2 hens")),
        ("grade 0\ngrade 1\n", ("grade 0", "grade 1")),
        ("lane 0\nbay 5\n", ("lane 0", "bay 5")),
        ("bolt 2\nnut 1\n", ("bolt 2", "nut 1")),
        ("0 mph\n10 mph\n", ("0 mph", "10 mph")),
        ("0\n1\n2\n", ("0", "1", "2")),
        ("0.5 l\n1.5 l\n", ("0.5 l", "1.5 l")),
        ("crane\ncrane\n", ("crane", "crane")),
    ],
)
def test_the_form_is_decided_for_the_whole_file(tmp_path, text, expected):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.txt") == expected


@pytest.mark.parametrize(
    "text",
    [
        '["cat", "guinea pig", "\\u00e9meu"]',
        "{0: 'cat', 2: 'émeu', 1: 'guinea pig'}",
        '{"0": ["n0", "cat"], "1": ["n1", "guinea pig"], "2": ["n2", "émeu"]}',
        '{"model_type": "x", "id2label": {"0": "cat", "1": "guinea pig", "2": "émeu"}}',
        '{"labels": ["cat", "guinea pig", "émeu"]}',
        '{"émeu": 2, "cat": 0, "guinea pig": 1}',
    ],
)
def test_lists_and_maps_in_json_files_and_in_metadata(tmp_path, text):
    (tmp_path / "labels.JSON").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.JSON") == PETS
    assert metadata_labels({"author": "x", "names": text}) == PETS


@pytest.mark.parametrize(
    "text",
    [
        '"0";"cat";\n;;\n"1";"guinea pig";\n"2";"émeu";\n',
        'cat\n"guinea pig"\némeu\n',
        "id,name\n1,cat\n2,guinea pig\n3,émeu\n",
        "class,index\némeu,2\ncat,0\nguinea pig,1\n",
        "id,name,photos\n0,cat,120\n2,émeu,1\n1,guinea pig,0\n",
        ",id,name\n0,2,émeu\n1,0,cat\n2,1,guinea pig\n",
        ",0\n0,cat\n1,guinea pig\n2,émeu\n",
        "Our pets\n\nName;Latin name\ncat;Felis\nguinea pig;Cavia\némeu;Dromaius\n",
        "cat,120\nguinea pig,80\némeu,95\n",
        "Label\ncat\nguinea pig\némeu\n",
        "Details,Values\nid,name,photos\n0,cat,1\n1,guinea pig,2\n2,émeu,3\nTotal,,6\n",
        "sep=;\n0;cat\n1;guinea pig\n2;émeu\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_csv(tmp_path, text, encoding):
    (tmp_path / "labels.csv").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_labels(tmp_path / "labels.csv") == PETS


@pytest.mark.parametrize("text", ["", "80", "{1: 'a'}", "print('x')", "[1, 2]", "[" * 10**4])
def test_other_metadata_is_passed_over(text):
    assert metadata_labels({"classes": text}) == ()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n \n", "no labels"),
        (b"id,name,photos\n", "no labels"),
        (b"0 cat\n1 dog\n3 emu\n", "none numbered 2"),
        (b"0 cat\n1 dog\n1 emu\n", "none numbered 2"),
        (b"{0: 'cat',\n 1: 'dog',\n", "neither a list of names nor a map"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text in one encoding"),
        (b"cat\0\ndog\n", "not a name"),
        (b"x\n" * 100_001, "over the limit"),
    ],
    ids=["empty", "heading", "gap", "repeat", "open brace", "no text", "a null", "too many"],
)
def test_unusable_files(tmp_path, content, message):
    (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "labels.txt")


def test_a_wrong_count_gives_both_numbers_and_the_usual_cause():
    with pytest.raises(InputError, match=r"1000 labels.*1001 classes.*for the background"):
        check_count(["x"] * 1000, 1001, "labels.txt")
    with pytest.raises(InputError, match="a line of its own"):
        check_count(["cat,dog"], 2, "labels.txt")


@pytest.mark.parametrize(
    ("name", "text", "count", "expected"),
    [
        ("a.csv", "HDPE 2\nPET 1\nPVC 3\n", None, ("HDPE 2", "PET 1", "PVC 3")),
        ("a.csv", "Our birds\nlabel\njay\nwren\n", 2, ("jay", "wren")),
        ("a.csv", "label\ncap\nbottle\n", 3, ("label", "cap", "bottle")),
        (
            "a.csv",
            "tench, Tinca\ngoldfish, Carassius\n",
            None,
            ("tench, Tinca", "goldfish, Carassius"),
        ),
        ("a.txt", "id\tname\tphotos\n1\tb\t5\n0\ta\t7\n", None, ("a", "b")),
        ("data.yaml", "train: ../train\nnc: 2\nnames: [no, '007']\n", None, ("no", "007")),
        ("data.yml", "path: x\nnames:\n  1: b\n  0: a\n", None, ("a", "b")),
    ],
)
def test_files_that_are_easily_misread(tmp_path, name, text, count, expected):
    (tmp_path / name).write_text(text)
    assert read_labels(tmp_path / name, count) == expected


def test_two_columns_that_could_be_the_labels_are_named(tmp_path):
    (tmp_path / "a.csv").write_text("id,english,latin\n0,cat,Felis\n1,dog,Canis\n")
    with pytest.raises(InputError, match="ambiguous: the labels could be 'english' or 'latin'"):
        read_labels(tmp_path / "a.csv")


FOX = "ac0e8ba7-7261-4d17-8645-11ed3d02165a;mammalia;carnivora;canidae;vulpes;vulpes;red fox"
BLANK = "f1856211-cfb7-4a5b-9158-c0f72fd09ee6;;;;;;blank"
JAY = "00049ff0-2ffa-4d82-8cf3-c861fbbfa9d5;aves;passeriformes;corvidae;garrulus;glandarius;jay"
WILD = ("red fox", "blank", "jay")


@pytest.mark.parametrize("name", ["labels.txt", "labels.csv"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cat;guinea pig;émeu", PETS),
        ("cat; guinea pig; émeu;\n", PETS),
        ("cat,guinea pig,émeu\n", PETS),
        ("tench, Tinca;goldfish;eel", ("tench, Tinca", "goldfish", "eel")),
        (f"{FOX}\n{BLANK}\n{JAY}\n", WILD),
        ("blank\nAnimal;Canidae;red fox\nAnimal;Corvidae;jay", ("blank", "red fox", "jay")),
        ("Animal > Canidae > red fox\nblank\nAnimal > Corvidae > jay", WILD),
        ("2;Animal;Bird;jay\n0;Animal;Dog;red fox\n1;None;None;blank", WILD),
        ("class;order;species\nMammalia;Carnivora;red fox\n-;-;blank\nAves;Passer;jay", WILD),
        ("    120 cat\n      2 guinea pig\n      1 émeu\n", PETS),
        ("# Pets\ncat\nguinea pig\némeu", PETS),
        ("Pets:\ncat\nguinea pig\némeu", PETS),
        ("Pets\n\ncat\nguinea pig\némeu", PETS),
        ("Pets\ncat\nguinea pig\némeu", PETS),
        ("Our pets\ncat\nguinea pig\némeu", PETS),
        ("pet classes\n-----------\ncat\nguinea pig\némeu", PETS),
        ("Animals at the school\n1. cat\n2. guinea pig\n3. émeu", PETS),
    ],
)
def test_lists_as_other_tools_write_them(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert read_labels(tmp_path / name, 3) == expected


@pytest.mark.parametrize(
    "text",
    [
        "cat\ndog\nemu\nhen",
        "Blue tit\nJay\nWren\nCoal tit",
        "sofa;couch;settee\ntv;television;telly",
        "van: van; minibus; camper\ncar: saloon; estate; coupé",
    ],
)
def test_a_name_is_not_taken_for_a_title_or_a_taxonomy(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_labels(tmp_path / "a.txt", 3) == tuple(text.split("\n"))


@pytest.mark.parametrize(
    "text", ["id,photos\n0,120\n1,34", "0,120\n1,34", "id photos\n0 120\n1 34", "id,file\n0,a\n1,b"]
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_a_table_with_no_names_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="no column of names"):
        read_labels(tmp_path / name, 2)


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("a.txt", "n01440764 tench\nn01443537 goldfish", {"n01440764": 0, "n01443537": 1}),
        ("a.txt", "2. dog\n1. cat", {"1": 0, "2": 1}),
        ("a.txt", "cat\ndog", {}),
        ("a.csv", "PLU,name,sold\n4011,banana,7\n4017,apple,9", {"4011": 0, "4017": 1}),
        ("a.csv", "code,name,group\nBLTI,tit,bird\nJAY_,jay,bird", {"BLTI": 0, "JAY_": 1}),
        ("a.json", '{"0": ["n7", "cat"], "1": ["n9", "dog"]}', {"n7": 0, "0": 0, "n9": 1, "1": 1}),
        ("a.txt", f"{FOX}\n{JAY}", {FOX: 0, FOX[:36]: 0, JAY: 1, JAY[:36]: 1}),
    ],
)
def test_the_ids_that_a_file_gives_are_kept(tmp_path, name, text, ids):
    (tmp_path / name).write_text(text)
    assert read_labels(tmp_path / name).ids == ids


@pytest.mark.parametrize(
    "text",
    [
        "- jay\n- tit\n- fox",
        "   2 jay\n1400 tit\n   3 fox",
        "   2 jay\n   1 tit\n   3 fox",
        "   1 tit\n   0 jay\n   2 fox",
        "0=jay\n1=tit\n2=fox",
        "[0] jay\n[1] tit\n[2] fox",
        'CLASSES = ("jay", "tit", "fox")',
        "Garden\njay;tit;fox",
        "Aves\tCorvidae\tjay\nAves\tParidae\ttit\nMammalia\tCanidae\tfox",
    ],
)
def test_lists_as_they_are_pasted_from_elsewhere(text, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    assert read_labels(tmp_path / "labels.txt", 3) == ("jay", "tit", "fox")


def test_a_column_of_dates_is_no_column_of_names(tmp_path):
    (tmp_path / "labels.csv").write_text("id,added\n0,2026-01-01\n1,2026-01-02\n")
    with pytest.raises(InputError, match="no column of names"):
        read_labels(tmp_path / "labels.csv")
