"""A whole run that is taught over HTTP and MQTT."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from edge.core.lessons import NOTHING
from edge.store.history import History, namings
from tests.support.broker import Broker, Watcher
from tests.support.history import running_site
from tests.support.models import colour_model
from tests.support.runs import BLUE, GREEN, RED, ask, edge, plain, teach
from tests.support.servers import wait_for

PURPLE = (200, 0, 190)


def teach_colour(site, colour, label):
    for each in (RED, GREEN, BLUE) * 3:
        site.show_camera(each)
    events = [site.show_camera(colour) for _ in range(4)]
    assert [teach(site.port, event.id, label) for event in events] == [200] * 4
    return events


@pytest.mark.slow
def test_a_lesson_acts_at_once_and_outlasts_a_restart_and_a_new_model(colours, tmp_path):
    keep = {"history": tmp_path / "h", "state": tmp_path / "state"}
    with running_site(colours, **keep) as site:
        events = teach_colour(site, PURPLE, "purple")
        assert [site.show_camera(x).label for x in (PURPLE, GREEN)] == ["purple", "green"]
        assert b'label="purple"' in ask(site.port, "/metrics")[1]
    with running_site(colours, **keep) as site:
        assert site.status().cameras[0].tracker.decisions == 15
        assert (site.show_camera(PURPLE).index, site[-1].label) == (3, "purple")
    with running_site(colour_model(tmp_path / "other", size=16), history=keep["history"]) as site:
        assert site.show_camera(PURPLE).label == "purple"
        assert [teach(site.port, event.id, None) for event in events] == [200] * 4
        assert site.show_camera(PURPLE).label == "blue"
        assert ask(site.port, f"/events/{events[0].id}")[1]["taught_label"] is None


@pytest.mark.slow
def test_a_name_that_another_process_gives_reaches_the_run(colours, tmp_path):
    with running_site(colours, history=tmp_path) as site:
        event = site.show_camera(PURPLE)
        ask(site.port, "/events")
        with closing(History.existing(tmp_path, writable=True)) as other:
            namings.teach(other, event.id, "purple")
        wait_for(lambda: site.status().cameras[0].classes.taught == ("purple",))


def test_nothing_of_interest_is_neither_counted_nor_announced_but_can_be_found(colours):
    with running_site(colours) as site:
        teach_colour(site, PURPLE, NOTHING)
        assert site.show_camera(PURPLE) is None
        counts = ask(site.port, "/counts")[1]
        assert {row["label"]: row["count"] for row in counts["counts"]} == {
            "red": 3,
            "green": 3,
            "blue": 3,
        }
        assert len(ask(site.port, "/events")[1]["events"]) == 13
        assert len(ask(site.port, "/events?label=nothing+of+interest")[1]["events"]) == 5


def test_bad_requests_are_refused_by_name_and_change_nothing(colours):
    with running_site(colours) as site:
        label = f"/events/{site.show_camera(RED).id}/label"
        for path, method, body, headers, status in [
            ("/events/absent/label", "PUT", {"label": "fox"}, {}, 404),
            ("/events/absent/label", "DELETE", None, {}, 404),
            ("/events/%00%ff/picture.jpg", "GET", None, {}, 404),
            (label, "PUT", "fox", {}, 400),
            (label, "PUT", b"\xff", {}, 400),
            (label, "PUT", {"label": None}, {}, 400),
            (label, "PUT", {"label": ["fox"]}, {}, 400),
            (label, "PUT", {"label": "\ud800"}, {}, 400),
            (label, "PUT", {"label": "fox"}, {"Origin": "http://other.example"}, 403),
            (label, "PUT", {"label": "fox"}, {"Sec-Fetch-Site": "same-site"}, 403),
            (label, "POST", {"label": "fox"}, {}, 405),
            ("/events?since=soon", "GET", None, {}, 400),
            ("/events?limit=-1", "GET", None, {}, 400),
            ("/events?cursor=x", "GET", None, {}, 400),
            ("/events?lable=red", "GET", None, {}, 400),
            ("/counts?by=year", "GET", None, {}, 400),
            ("/areas", "PUT", {"region": [0.5, 0, 0.2, 1]}, {}, 400),
            ("/areas", "PUT", {"ignore": [[[0, 0], [1, 1]]]}, {}, 400),
        ]:
            assert ask(site.port, path, method, body, **headers)[0] == status, (path, body)
        assert ask(site.port, "/names")[1]["taught"] == []


def test_a_drawn_region_applies_at_once_and_lasts_until_the_config_is_edited(colours, tmp_path):
    halves = plain(RED)
    halves[:, 44:] = BLUE
    with running_site(colours, history=tmp_path / "h") as site:
        assert site.show_camera(halves).label == "red"
        assert ask(site.port, "/areas", "PUT", {"region": [0.7, 0, 1, 1]})[0] == 200
        assert site.show_camera(halves).label == "blue"
    with running_site(colours, history=tmp_path / "h") as site:
        assert site.show_camera(halves).label == "blue"
    (config := tmp_path / "site.yaml").write_text("region: [0, 0, 0.5, 1]")
    with running_site(colours, config, history=tmp_path / "h") as site:
        assert site.show_camera(halves).label == "red"


@pytest.mark.slow
@pytest.mark.parametrize("store", ["history", "state"])
def test_a_folder_that_is_taken_away_shows_in_the_health_and_is_made_again(
    colours, tmp_path, store
):
    folder, disk, file = tmp_path / store, tmp_path / "disk", tmp_path / "file"
    disk.mkdir()
    folder.symlink_to(disk)
    file.touch()
    with running_site(colours, **{store: folder}) as site:
        first = site.show_camera(RED)
        ask(site.port, "/events")  # which waits for it to be stored
        file.replace(folder)  # This is one step, so the run cannot make the folder in between.
        wait_for(lambda: ask(site.port, "/healthz")[0] == 503)
        assert f"the {store} is not being stored" in ask(site.port, "/healthz")[1]["problems"][0]
        assert site.show_camera(BLUE).label == "blue"
        shutil.rmtree(disk)
        folder.unlink()
        wait_for(lambda: site.show_camera(RED) and ask(site.port, "/healthz")[0] == 200)
        assert ask(site.port, f"/events/{first.id}")[0] == 200
    assert {file.suffix for file in folder.iterdir()} & {".npz", ".sqlite3"}


def test_a_version_1_model_keeps_names_and_says_that_it_cannot_learn(tmp_path, caplog):
    model = Path(__file__).parents[1] / "released" / "9f3c191" / "model"
    with running_site(shutil.copytree(model, tmp_path / "model")) as site:
        assert teach(site.port, site.show_camera(PURPLE).id, "purple") == 200
        assert site.show_camera(RED).label == "red"
    assert "cannot learn. Export it again" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(("enabled", "protocol"), [("on", "5"), ("on", "3.1.1"), ("off", "5")])
def test_teaching_over_mqtt(colours, tmp_path, enabled, protocol):
    with Broker(tmp_path) as broker, Watcher(broker) as watcher:
        keys = f"host: 127.0.0.1, port: {broker.port}, device: till, protocol: {protocol}"
        (config := tmp_path / "site.yaml").write_text(f"mqtt: {{{keys}, teach: {enabled}}}")
        with running_site(colours, config) as site:
            watcher.wait_until("edge/till/availability", "online")
            event = site.show_camera(PURPLE)
            for message in ({"id": event.id, "label": "plum"}, {"id": "x", "label": "fig"}, "plum"):
                watcher.publish("edge/till/teach", json.dumps(message))
            watcher.sync()
            if enabled == "on":
                wait_for(lambda: len(watcher.objects("edge/till/teach/result")) == 3)
                assert [x["ok"] for x in watcher.objects("edge/till/teach/result")] == [
                    True,
                    False,
                    False,
                ]
            taught = ask(site.port, f"/events/{event.id}")[1]["taught_label"]
            assert taught == ("plum" if enabled == "on" else None)


def test_classes_are_renamed_merged_and_retired_during_a_run(colours, tmp_path):
    with running_site(colours, history=tmp_path) as site:

        def change(action, **names):
            return ask(site.port, f"/classes/{action}", "POST", names)

        site.show_camera(RED)
        assert change("rename", old="RED", new="cherry")[1]["old"] == "red"
        assert site.show_camera(RED).label == "cherry"
        assert change("rename", old="green", new="Cherry")[1]["merged"] is True
        assert site.show_camera(GREEN).label == "cherry"
        assert change("retire", name="cherry")[0] == 200
        assert (site.show_camera(RED).label, site[-1].reason) == (None, "retired")
        cherry = {"name": "cherry", "state": "retired", "events": 3, "lessons": 0}
        assert ask(site.port, "/classes")[1]["classes"][0] == cherry
        assert (change("retire", name="fig")[0], change("rename", old="blue")[0]) == (400, 400)
    with running_site(colours, history=tmp_path) as site:
        assert site.show_camera(GREEN).reason == "retired"
        assert "can be decided" in edge("classes", tmp_path, "restore", "cherry")
        wait_for(lambda: site.show_camera(GREEN).label == "cherry")


def test_bulk_naming_undoing_deleting_and_downloading_over_http(colours, tmp_path):
    with running_site(colours, history=tmp_path / "h") as site:

        def post(path, **body):
            return ask(site.port, path, "POST", body)

        events = [site.show_camera(colour).id for colour in (PURPLE, PURPLE, PURPLE, GREEN)]
        shown = ask(site.port, "/events?label=blue&total=1")[1]
        del shown["events"]
        assert post("/namings", names=[{"id": events[0], "label": "fig"}])[1]["changed"] == 1
        stale = {"label": "plum", "replaces": None}
        assert ask(site.port, f"/events/{events[0]}/label", "PUT", stale)[0] == 409
        assert post("/namings?label=blue", label="plum", **shown)[0] == 409
        assert ask(site.port, f"/events/{events[0]}", "DELETE")[0] == 200
        assert ask(site.port, f"/events/{events[0]}/picture.jpg")[0] == 404
        wait_for(lambda: site.status().cameras[0].classes.taught == ())
        assert ask(site.port, "/events?label=blue&total=1")[1]["total"] == 2
        step = post("/namings?label=blue", label="plum", **shown | {"total": 2})[1]
        for name, by in (("events.csv", ""), ("counts.csv", "day")):
            edge("history", tmp_path / "h", "-o", tmp_path / name, *(["--by", by] if by else []))
            downloaded = ask(site.port, f"/{name}?{by and 'by=' + by}")[1]
            assert (downloaded, b"plum" in downloaded) == ((tmp_path / name).read_bytes(), True)
        assert post("/namings/undo", revision=step["revision"])[1]["changed"] == 2
        assert ask(site.port, "/names")[1]["taught"] == []
        for body in ({}, {"names": "x"}, {"names": [{"id": 1}]}, {"label": "x", "total": True}):
            assert post("/namings", **body)[0] == 400
