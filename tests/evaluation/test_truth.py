import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.labels import Labels
from edge.evaluation.reading.truth import read_truth
from edge.store.scores import ScoreSet

CLASSES = ["cat", "tench, Tinca tinca", "mésange"]
VIDEO = ScoreSet(np.zeros((4, 3)), CLASSES, frames=[5, 6, 50, 1_200])
PHOTOS = ScoreSet(np.zeros((3, 3)), CLASSES, files=["a/1.jpg", "b/1.jpg", "b/É.JPG"])
HEAD = "first_frame,last_frame,label\n"


@pytest.fixture
def read(tmp_path):
    def read(text, scores=VIDEO):
        (tmp_path / "truth.csv").write_bytes(text.encode())
        return read_truth(tmp_path / "truth.csv", scores)

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "0,6,cat\n1200,1300,tench\n",
        "0,6,cat\n1200,1300,tench",
        "\ufeffFirst Frame;Last Frame;Label\r\n\r\n0;6;CAT\r\n;;\r\n1.200;1.300;tench\r\n",
        'Belt 3\nlabel,note,last_frame,first_frame\ncat,,6.0,0.0\ntench,odd,"1,300","1,200"\n',
        HEAD + '1200,1300,"tench, Tinca tinca"\n40,60,\n' + HEAD + "0,6,cat\n",
    ],
)
def test_frames_as_spreadsheets_save_them(read, text):
    truth = read(text)
    assert truth.labels.tolist() == [0, 0, -1, 1]
    assert truth.visits[0] == truth.visits[1] != truth.visits[3]


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na/1.jpg,cat\nb/É.JPG,mésange\n",
        "./a/1.jpg,cat\ne\u0301.jpg,Me\u0301sange\n",
        "Class;File name\ncat;C:\\photos\\a\\1.jpg\nmésange;b\\É.JPG\n",
        "File,RelativePath,Folder,Species\n1.jpg,a,top,cat\n1.jpg,b,top,\nÉ.JPG,,top,mésange",
        "Directory,FileName,Species\nD:\\survey\\a\\,1.jpg,cat\nb,b/É.JPG,mésange",
    ],
)
def test_files_as_people_type_them(read, text):
    assert read(text, PHOTOS).labels.tolist() == [0, -1, 2]


def test_lines_that_match_no_decision_are_counted(read):
    assert "match no decision: 1 of 2" in read(HEAD + "0,6,cat\n7,9,cat\n").cautions[0]


@pytest.mark.parametrize(
    ("text", "scores", "cause"),
    [
        (HEAD + "0,6,cta\n", VIDEO, "line 2: No class is called 'cta'. Did you mean 'cat'"),
        (HEAD + "0,6,cat\n6,9,tench\n", VIDEO, "line 3: It overlaps line 2"),
        (HEAD + "9,6,cat\n", VIDEO, "comes before the first"),
        (HEAD + "0,6.5,cat\n", VIDEO, "frame number such as 120, but found '6.5'"),
        (HEAD + "0\n", VIDEO, "line 2: Expected a frame number"),
        (HEAD + "7,9,cat\n", VIDEO, "labels none of the recording, which has frames 5 to 1200"),
        ("", VIDEO, "needs the headings"),
        ("from,to,what\n0,6,cat\n", VIDEO, "needs the headings"),
        ("file,label,label\n1.jpg,cat,tench\n", PHOTOS, "more than one column for label"),
        ("file,label\n1.jpg,cat\n", PHOTOS, "could be a/1.jpg or b/1.jpg"),
        ("file,label\n1.jpg,cat\n", VIDEO, "not of photos"),
        (HEAD + "0,6,cat\n", PHOTOS, "has no 'frames'"),
    ],
)
def test_a_faulty_file_is_refused_by_its_cause(read, text, scores, cause):
    with pytest.raises(InputError, match=cause):
        read(text, scores)


def test_the_usual_synonyms_head_the_columns(tmp_path):
    scores = ScoreSet(
        np.zeros((2, 2)),
        ["cat", "dog"],
        frames=np.array([3, 9]),
        files=np.array(["a.jpg", "b.jpg"]),
    )
    for text in (
        "start_frame,End Frame,species\n0,5,dog\n6,9,cat",
        "image;class\na.jpg;dog\nb.jpg;cat",
    ):
        (tmp_path / "truth.csv").write_text(text, "utf-16")
        assert read_truth(tmp_path / "truth.csv", scores).labels.tolist() == [1, 0]


def test_frames_are_refused_for_a_recording_of_several_videos(read):
    files = ["a.mp4", "a.mp4", "b.mp4"]
    with pytest.raises(InputError, match="each number their own"):
        read(HEAD + "0,9,cat\n", ScoreSet(np.zeros((3, 3)), CLASSES, frames=[5, 6, 9], files=files))


def test_a_recording_keeps_the_ids_by_which_a_truth_may_name_its_classes(read, tmp_path):
    ScoreSet(VIDEO.logits, Labels(CLASSES, {"n014": 1}), frames=VIDEO.frames).save(tmp_path / "r")
    scores = ScoreSet.load(tmp_path / "r").select(np.arange(3))
    assert read(HEAD + "0,6,n014\n", scores).labels.tolist() == [1, 1, -1]
