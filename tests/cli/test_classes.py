import json
import re
from contextlib import closing

import pytest

from edge.store.history import History, namings
from tests.support.history import BIRDS, add, ids, new_history
from tests.support.runs import BLUE, GREEN, RED, edge, read_events, refusal, write_photos

PURPLE = (200, 0, 190)


def test_listing_changing_and_refusals(tmp_path):
    with closing(new_history(tmp_path, BIRDS)) as history:
        add(history, 0)
        namings.teach(history, add(history, 2), "blue_tit")
    assert "'blue_tit' is now 'Blue tit'" in edge(
        "classes", tmp_path, "rename", "Blue tit", "Blue tit"
    )
    assert "'jay' is merged into 'robin'" in edge("classes", tmp_path, "rename", "jay", "ROBIN")
    assert "'robin' is retired" in edge("classes", tmp_path, "retire", "Robin")
    assert re.search(r"Blue tit +taught +1 +1\nrobin +retired +1 +0\n", edge("classes", tmp_path))
    assert "Did you mean 'robin'" in refusal("classes", tmp_path, "restore", "robbin")
    assert "Quote a name" in refusal("classes", tmp_path, "retire", "Blue", "tit")
    assert "holds no history" in refusal("classes", tmp_path / "absent", "retire", "robin")
    assert "from itself" in refusal("classes", tmp_path, "import", tmp_path)


@pytest.mark.slow
def test_a_new_till_decides_by_imported_lessons_and_counts_only_its_own(
    colours, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_photos(
        tmp_path / "sales",
        [(b, g, r + n) for n in range(4) for b, g, r in (RED, GREEN, BLUE, PURPLE)],
    )
    edge("run", "--model", colours, "--source", "sales", "--history", "first")
    with closing(History.existing(tmp_path / "first", writable=True)) as history:
        for event, label in zip(ids(history), ["red", "green", "blue", "plum"] * 4, strict=True):
            namings.teach(history, event, label)
    assert "from first: 16." in edge("classes", "second", "import", "first")
    write_photos(tmp_path / "new", [PURPLE])
    edge("run", "--model", colours, "--source", "new", "--history", "second", "--output", "e.jsonl")
    assert [event["label"] for event in read_events("e.jsonl")] == ["plum"]
    counted = json.loads(edge("history", "second", "--by", "day", "--format", "jsonl"))
    assert (counted["label"], counted["count"]) == ("plum", 1)
