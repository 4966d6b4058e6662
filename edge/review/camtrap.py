"""A history as a Camera Trap Data Package (Camtrap DP 1.0.2), which GBIF and R packages read."""

import csv
import json
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime, timezone
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edge import __version__
from edge.config.project import Project
from edge.core.errors import InputError
from edge.core.lessons import NOTHING
from edge.core.names import name_key
from edge.core.progress import track
from edge.core.tables import as_cell
from edge.store.history import Filter, History, UnknownEventError, counts, queries

log = logging.getLogger(__name__)

STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
COUNTED_TYPES = ("animal", "human", "vehicle")  # An event of these counts as one individual.
TYPES = (*COUNTED_TYPES, "blank", "unknown", "unclassified")
# The standard wants every column, in this order, even where it is empty.
COLUMNS = {
    "deployments": """deploymentID locationID locationName latitude longitude coordinateUncertainty
        deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight
        cameraDepth cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType
        habitat deploymentGroups deploymentTags deploymentComments""",
    "media": """mediaID deploymentID captureMethod timestamp filePath filePublic fileName
        fileMediatype exifData favorite mediaComments""",
    "observations": """observationID deploymentID mediaID eventID eventStart eventEnd
        observationLevel observationType cameraSetupType scientificName count lifeStage sex behavior
        individualID individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY
        bboxWidth bboxHeight classificationMethod classifiedBy classificationTimestamp
        classificationProbability observationTags observationComments""",
}
PACKAGE_FILES = {"datapackage.json", "media", *(f"{table}.csv" for table in COLUMNS)}

Row = dict[str, Any]


def write_package(
    history: History, chosen: Filter, project: Project, folder: Path, force: bool
) -> None:
    """The folder appears only once it is whole. With `force`, it replaces an earlier package."""
    is_taken = folder.exists() and not (folder.is_dir() and not any(folder.iterdir()))
    if is_taken and not (folder / "datapackage.json").is_file():
        raise InputError(f"{folder} is there already. Give -o a new folder.")
    if is_taken and not force:
        raise InputError(f"{folder} holds a package already. Add --force to replace it.")
    if is_taken and (others := {file.name for file in folder.iterdir()} - PACKAGE_FILES):
        raise InputError(f"{folder} holds more than a package, such as {min(others)!r}.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".camtrap-") as scratch:
        (partial := Path(scratch, "package") / "media").mkdir(parents=True)
        with ExitStack() as files:
            package = _Package(project, partial.parent, files)
            for event in track(queries.every(history, chosen), "Exporting"):
                with suppress(UnknownEventError):  # A run has just pruned it.
                    package.add(event, queries.picture(history, event["id"]))
            package.finish(_times_at_work(history, chosen, project))
        if is_taken:
            folder.rename(Path(scratch, "earlier"))
        partial.parent.replace(folder)


def _times_at_work(history: History, chosen: Filter, project: Project) -> dict[str, list[str]]:
    """When each camera first and last saw each class, whichever classes are exported.

    A station's effort, and that it saw nothing, are results of a survey too.
    """
    times = {}
    for camera in [chosen.camera] if chosen.camera else project.cameras:
        filters = (
            Filter(camera, x, since=chosen.since, until=chosen.until) for x in (None, NOTHING)
        )
        rows = [row for each in filters for row in counts.counts(history, each)["labels"]]
        times[camera] = [row[end] for row in rows for end in ("first", "last")]
    return times


class _Package:
    def __init__(self, project: Project, folder: Path, files: ExitStack) -> None:
        self._project, self._folder = project, folder
        self._write = {table: _table(folder, table, files) for table in COLUMNS}
        self._meanings = {NOTHING: "blank"} | {
            name_key(label): meaning for label, meaning in project.labels.items() if meaning
        }
        self._spans: dict[str, tuple[datetime, datetime]] = {}
        self._species: set[str] = set()
        self._unexplained: set[str] = set()

    def add(self, event: Row, jpeg: bytes | None) -> None:
        camera, moment = event["camera"], self._with_zone(datetime.fromisoformat(event["at"]))
        if camera not in self._project.cameras:
            raise InputError(f"The project file gives no position for the camera {camera!r}.")
        first, last = self._spans.get(camera, (moment, moment))
        self._spans[camera] = min(first, moment), max(last, moment)
        if jpeg:
            (self._folder / (path := f"media/{event['id']}.jpg")).write_bytes(jpeg)
            self._write["media"](
                mediaID=event["id"],
                deploymentID=camera,
                captureMethod="activityDetection",
                timestamp=moment,
                filePath=path,
                filePublic="false",
                fileMediatype="image/jpeg",
                mediaComments="The crop that was classified",
            )
        is_named = event["best_by"] == "person"
        identification = self._identification(event["best_label"])
        self._write["observations"](
            observationID=event["id"],
            deploymentID=camera,
            eventID=event["id"],
            eventStart=moment,
            eventEnd=moment,
            observationLevel="event",
            classificationMethod="human" if is_named else "machine",
            classifiedBy=None if is_named else f"edge {__version__}",
            classificationProbability=None if is_named else event["best_confidence"],
            count=1 if identification["observationType"] in COUNTED_TYPES else None,
            observationTags=event["direction"] and f"direction:{event['direction']}",
            **identification,
        )

    def finish(self, times_at_work: dict[str, list[str]]) -> None:
        if not self._spans:
            raise InputError("There are no such events.")
        for camera, times in times_at_work.items():
            place, exported = self._project.cameras[camera], self._spans.get(camera, ())
            seen = [*exported, *(self._with_zone(datetime.fromisoformat(x)) for x in times)]
            start = place.start or min(seen, default=None)
            end = place.end or max(seen, default=None)
            if start is None or end is None:
                continue
            start, end = self._with_zone(start), self._with_zone(end)
            if start > end or not all(start <= moment <= end for moment in exported):
                raise InputError(f"The camera {camera!r} has events outside its start and end.")
            self._spans[camera] = start, end
            note = "A start or an end that was not given is that of the events"
            self._write["deployments"](
                deploymentID=camera,
                latitude=place.latitude,
                longitude=place.longitude,
                deploymentStart=start,
                deploymentEnd=end,
                deploymentComments=None if place.start and place.end else note,
            )
        text = json.dumps(self._descriptor(), indent=1, ensure_ascii=False)
        (self._folder / "datapackage.json").write_text(text + "\n", encoding="utf-8")
        if self._unexplained:
            log.warning(
                "%d labels, such as %r, have no meaning in the project file, so their events are "
                "exported as unclassified.",
                *(len(self._unexplained), min(self._unexplained)),
            )

    def _identification(self, label: str | None) -> Row:
        if label is None:
            return {"observationType": "unknown"}
        meaning, row = (
            self._meanings.get(name_key(label)),
            {"observationComments": f"Label: {label}"},
        )
        if meaning is None:
            self._unexplained.add(label)
            return row | {"observationType": "unclassified"}
        if meaning.casefold() in TYPES:
            return row | {"observationType": meaning.casefold()}
        self._species.add(meaning)
        return row | {"observationType": "animal", "scientificName": meaning}

    def _with_zone(self, moment: datetime) -> datetime:
        if not (zone := moment.tzinfo or self._project.time_zone):
            raise InputError("The camera gave no time zone. Give time_zone in the project file.")
        return moment.replace(tzinfo=zone, microsecond=0)

    def _licenses(self) -> Row:
        """The standard wants both or none, and only the owner can choose them."""
        given = [{"name": name, "scope": scope} for scope, name in self._project.licenses if name]
        if len(given) == 1:
            raise InputError("Under licenses in the project file, give both data and media.")
        if not given:
            log.warning("The project file gives no licenses, and GBIF takes no package without.")
        return {"licenses": given} if given else {}

    def _descriptor(self) -> Row:
        project = self._project
        places = [project.cameras[camera] for camera in self._spans]
        dates = [moment.date().isoformat() for span in self._spans.values() for moment in span]
        return {
            "profile": f"{STANDARD}/camtrap-dp-profile.json",
            **self._licenses(),
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "contributors": [{"title": project.contact, "role": "contact"}],
            "sources": [{"title": "edge", "version": __version__}],
            "project": {
                "title": project.title,
                "samplingDesign": project.sampling_design,
                "captureMethod": ["activityDetection"],
                "individualAnimals": False,
                "observationLevel": ["event"],
            },
            "spatial": {
                "type": "MultiPoint",
                "coordinates": [[place.longitude, place.latitude] for place in places],
            },
            "temporal": {"start": min(dates), "end": max(dates)},
            "taxonomic": [{"scientificName": name} for name in sorted(self._species)],
            "resources": [
                {
                    "name": table,
                    "path": f"{table}.csv",
                    "profile": "tabular-data-resource",
                    "format": "csv",
                    "mediatype": "text/csv",
                    "encoding": "utf-8",
                    "schema": f"{STANDARD}/{table}-table-schema.json",
                }
                for table in COLUMNS
            ],
        }


def _table(folder: Path, name: str, files: ExitStack) -> Callable[..., None]:
    file = files.enter_context((folder / f"{name}.csv").open("w", encoding="utf-8", newline=""))
    writer = csv.DictWriter(file, COLUMNS[name].split())
    writer.writeheader()

    def write(**cells: Any) -> None:
        writer.writerow(
            {k: v.isoformat() if isinstance(v, datetime) else as_cell(v) for k, v in cells.items()}
        )

    return write
