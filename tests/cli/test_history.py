import csv
import json
import re
from contextlib import closing
from datetime import datetime

import jsonschema
import numpy as np
import pytest

from edge.store.history import History, namings
from tests.support.events import HOSTILE_LABELS
from tests.support.history import add, new_history
from tests.support.models import colour_photos
from tests.support.runs import edge, read_events, refusal

PROJECT = """
title: The garden
contact: The gardeners
sampling_design: targeted
time_zone: Europe/Paris
licenses: {data: CC0-1.0, media: CC-BY-4.0}
cameras:
  camera: {latitude: 48.5, longitude: -2.25}
labels:
  "a/b#": Erithacus rubecula
  "=1+1": vehicle
"""


@pytest.fixture
def folder(tmp_path):
    with closing(new_history(tmp_path / "h")) as history:
        events = [add(history, index, hours=9 * index) for index in range(len(HOSTILE_LABELS))]
        add(history, None, hours=100)
        namings.teach(history, events[0], "=SUM(A1)")
        yield tmp_path / "h"  # it stays open, as during a run


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_lines_are_the_events_oldest_first(folder):
    events = [*map(json.loads, edge("history", folder, "--format", "jsonl").splitlines())]
    assert [event["label"] for event in events] == [*HOSTILE_LABELS, None]
    assert [event["taught_label"] for event in events[:2]] == ["=SUM(A1)", None]


def test_no_cell_of_a_csv_is_a_formula(folder, tmp_path):
    edge("history", folder, "-o", tmp_path / "events.csv")
    edge("history", folder, "--by", "week", "-o", tmp_path / "counts.csv")
    events, counts = rows_of(tmp_path / "events.csv"), rows_of(tmp_path / "counts.csv")
    assert (events[0]["taught_label"], events[3]["label"]) == ("'=SUM(A1)", "'=1+1")
    assert {"period": "2026-04-27", "label": "'=SUM(A1)", "count": "1"} in counts


def test_tables_and_refusals(folder, tmp_path):
    assert re.search(r"2026-05-04 08:00:00 +camera +=1\+1 +75%", edge("history", folder))
    assert "0 of the 1 named events" in edge("history", folder, "--by", "day")
    assert "no such events" in edge("history", folder, "--label", "fox")
    assert "'May' is not a time" in refusal("history", folder, "--since", "May")
    assert "holds no history" in refusal("history", tmp_path) + refusal("review", tmp_path)
    assert "part of the history" in refusal("history", folder, "-o", folder / "history.sqlite3")


def export(folder, project):
    (folder.parent / "project.yaml").write_text(project)
    return (
        "history",
        folder,
        "--format",
        "camtrap-dp",
        "-o",
        folder.parent / "dp",
        "--project",
        folder.parent / "project.yaml",
    )


def test_camtrap_dp_makes_nothing_up(folder):
    assert "only you know" in refusal(*export(folder, "")[:-2])
    assert "no latitude" in refusal(*export(folder, PROJECT.replace("latitude: 48.5,", "")))
    assert "no position for the camera" in refusal(
        *export(folder, PROJECT.replace("camera:", "x:"))
    )
    assert "Give time_zone" in refusal(*export(folder, PROJECT.replace("Europe/Paris", "")))
    assert "both data and media" in refusal(*export(folder, PROJECT.replace("CC0-1.0", "")))
    assert not (folder.parent / "dp").exists()
    edge(*export(folder, PROJECT))
    seen = rows_of(folder.parent / "dp" / "observations.csv")
    assert [(x["observationType"], x["scientificName"]) for x in seen[:4]] == [
        ("unclassified", ""),
        ("animal", "Erithacus rubecula"),
        ("unclassified", ""),
        ("vehicle", ""),
    ]
    assert (seen[0]["classificationMethod"], seen[0]["eventStart"]) == (
        "human",
        "2026-05-03T05:00:00+02:00",
    )
    assert [x["count"] for x in seen[:4]] == ["", "1", "", "1"]
    assert (seen[-1]["observationType"], {x["mediaID"] for x in seen}) == ("unknown", {""})
    described = json.loads((folder.parent / "dp" / "datapackage.json").read_text())
    assert described["licenses"][1] == {"name": "CC-BY-4.0", "scope": "media"}
    assert not any(cell.startswith("=") for row in seen for cell in row.values())


def test_no_export_replaces_anything_unless_it_is_told_to(folder, tmp_path):
    (mine := tmp_path / "events.csv").write_text("my notes")
    assert "--force" in refusal("history", folder, "-o", mine)
    assert mine.read_text() == "my notes"
    edge("history", folder, "-o", mine, "--force")
    assert len(rows_of(mine)) == 9
    edge(*export(folder, PROJECT))
    assert "--force" in refusal(*export(folder, PROJECT))
    edge(*export(folder, PROJECT), "--force", "--until", "2026-05-04")
    assert len(rows_of(tmp_path / "dp" / "observations.csv")) == 3
    mine.rename(tmp_path / "dp" / "notes.csv")
    assert "more than a package" in refusal(*export(folder, PROJECT), "--force")


def test_directions_stations_independence_and_deletion(tmp_path):
    with closing(new_history(tmp_path, ["car", "van"])) as history:
        first = add(history, 0, 0.0, "north", direction="left")
        add(history, 0, 0.2, "north", direction="right")
        add(history, 1, 0.3, "south", direction="right")
    assert re.search(
        "Left +Right\n.*\n2026-05-03 +car +2 +1 +1", edge("history", tmp_path, "--by", "day")
    )
    assert first not in edge("history", tmp_path, "--direction", "RIGHT")
    by_station = "history", tmp_path, "--by", "camera", "--format", "csv"
    assert edge(*by_station).split() == ["camera,car,van", "north,2,0", "south,0,1"]
    assert edge(*by_station, "--independent", "30min").split()[1] == "north,1,0"
    assert "There is no event" in refusal("history", tmp_path, "--delete", first, "--delete", "x")
    assert "deleted: 1" in edge("history", tmp_path, "--delete", first)
    assert edge(*by_station).split()[1] == "north,1,0"


def test_camtrap_dp_passes_the_standards_schemas(folder, shared):
    edge(*export(folder, PROJECT))
    schemas, package = shared / "facts" / "camtrap_dp", folder.parent / "dp"
    profile = re.sub(
        r'"\$ref": *"http[^"]*"',
        '"$comment": ""',
        (schemas / "camtrap-dp-profile.json").read_text(),
    )
    jsonschema.validate(json.loads((package / "datapackage.json").read_text()), json.loads(profile))
    parse = {"number": float, "integer": int, "boolean": ["false", "true"].index}
    parse["datetime"] = lambda text: datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z")
    for table in ("deployments", "media", "observations"):
        fields = json.loads((schemas / f"{table}-table-schema.json").read_text())["fields"]
        rows = rows_of(package / f"{table}.csv")
        assert list(rows[0]) == [field["name"] for field in fields]
        for field in fields:
            rules, cells = dict(field.get("constraints", {})), [row[field["name"]] for row in rows]
            assert all(cells) or not rules.pop("required", False)
            assert len(set(cells)) == len(cells) or not rules.get("unique")
            rules.pop("required", None)
            for cell in filter(None, cells):
                jsonschema.validate(parse.get(field["type"], str)(cell), rules)
    assert all((package / row["filePath"]).is_file() for row in rows_of(package / "media.csv"))


@pytest.mark.slow
def test_named_events_stand_in_for_photos(colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos = [*colour_photos("made", {"red": 40, "green": 12, "blue": 12}).glob("*/*")]
    (tmp_path / "mixed").mkdir()
    for number, photo in zip(np.random.default_rng(0).permutation(64), photos, strict=True):
        photo.rename(f"mixed/{number:02}-{photo.parent.name}.png")
    keep = "--history", "h", "--output", "e.jsonl"
    edge("run", "--model", colours, "--source", "mixed", *keep)
    with closing(History.existing(tmp_path / "h", writable=True)) as history:
        for event in read_events("e.jsonl"):
            namings.teach(history, event["id"], re.search("-(.*).png", event["file"])[1])
    assert "64 of 3 classes" in edge("train", "h", "-o", "m", "--backbone", colours)
    assert "64, of 3 of the 3" in edge("calibrate", "m", "h", "--force")
