import csv
from contextlib import closing

from edge.config.project import Project
from edge.core.lessons import NOTHING
from edge.review.camtrap import write_package
from edge.store.history import Filter
from tests.support.history import BIRDS, add, new_history

PLACE = {"latitude": 0, "longitude": 0}


def test_a_package_of_one_species_keeps_every_stations_effort(tmp_path):
    cameras = dict.fromkeys(["north", "south", "never placed"], PLACE)
    cameras["quiet"] = PLACE | {"start": "2026-05-01", "end": "2026-06-01"}
    facts = {"title": "t", "contact": "c", "sampling_design": "targeted", "time_zone": "+00:00"}
    with closing(new_history(tmp_path / "h", BIRDS)) as history:
        add(history, 0, 0, "north")
        add(history, 2, 24, "north")
        add(history, 0, 48, "north", label=NOTHING)
        add(history, 0, 24, "south")
        project = Project(cameras=cameras, **facts)
        write_package(history, Filter(label="jay"), project, tmp_path / "dp", force=False)
    rows = csv.DictReader((tmp_path / "dp" / "deployments.csv").read_text().splitlines())
    days = {x["deploymentID"]: (x["deploymentStart"][5:10], x["deploymentEnd"][5:10]) for x in rows}
    assert days == {
        "north": ("05-03", "05-05"),
        "south": ("05-04", "05-04"),
        "quiet": ("05-01", "06-01"),
    }
