"""Gathering labelled photos from folders and histories, with their classes joined by name."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from edge.core.errors import InputError
from edge.core.names import name_key
from edge.store.history import History, is_history
from edge.store.history.classes import listing, present_naming
from edge.store.history.log import retired_classes
from edge.store.history.samples import write_named_crops
from edge.training.layouts import Level, named_photos
from edge.video.files import is_photo, list_files

log = logging.getLogger(__name__)

MAX_LISTED = 20


class Gathered(NamedTuple):
    photos: dict[Path, str]  # Each has its class's one name.
    earlier: set[str]  # The sources have these classes, or have had them.


def joining_key(name: str) -> str:
    """Equal for names of one class. Folders' names often have a hyphen in place of a space."""
    return name_key(re.sub(r"(?<=\w)-(?=\w)", " ", name))


def gather(
    sources: Sequence[Path], names: Collection[str], level: Level | None, scratch: Path
) -> Gathered:
    """A class keeps the spelling that comes first, and `names` come before the sources.

    What a person has renamed or retired in a history is renamed or left out in the folders too.
    """
    sources, changes = _with_inner_histories(sources), _Changes()
    for history in filter(is_history, sources):
        changes.read(history)
    sets = [
        write_named_crops(source, Path(mkdtemp(dir=scratch)))
        if is_history(source)
        else changes.applied(named_photos(source, level), source)
        for source in sources
    ]
    spellings = _joined([names, *(dict.fromkeys(each.values()) for each in sets)])
    photos = {
        photo: spelling[label]
        for each, spelling in zip(sets, spellings[1:], strict=True)
        for photo, label in each.items()
    }
    return Gathered(photos, changes.in_use | {*photos.values()})


@dataclass
class _Changes:
    """What the histories say of their classes. Former and retired names are held by their keys."""

    in_use: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)
    retired: set[str] = field(default_factory=set)

    def read(self, path: Path) -> None:
        with closing(History.existing(path)) as history:
            listed = listing(history)
            with history.database.reading() as connection:
                renamed = present_naming(connection, history.model).renamed
                retired = retired_classes(connection)
        self.in_use |= {each["name"] for each in listed if each["state"] in ("model", "taught")}
        self.renamed |= {joining_key(old): new for old, new in renamed.items()}
        self.retired |= {joining_key(name) for name, by in retired.items() if by == "person"}

    def applied(self, photos: Mapping[Path, str], folder: Path) -> dict[Path, str]:
        present = {name: self.renamed.get(joining_key(name), name) for name in photos.values()}
        if renames := [f"{old} is {new}" for old, new in present.items() if old != new]:
            log.info("Classes of %s have been renamed in a history: %s.", folder, _listed(renames))
        if gone := [old for old, new in present.items() if joining_key(new) in self.retired]:
            log.warning(
                "Classes of %s are left out, since a history has retired them: %s.",
                *(folder, _listed(gone)),
            )
        return {photo: present[name] for photo, name in photos.items() if name not in gone}


def announce_dropped(earlier: Iterable[str], labels: Collection[str]) -> None:
    """Warn of each class that an earlier model or a source had, and that the new model lacks."""
    kept = {joining_key(label) for label in labels}
    known = kept | {alias for label in labels for alias in _aliases(label)}
    lacking = {
        joining_key(name): name
        for name in sorted(earlier)
        if joining_key(name) not in known and not _aliases(name) & kept
    }
    if lacking:
        log.warning(
            "The new model lacks these classes, since it has no photo of them that can be used: "
            "%s. To keep them, give their photos too, or list them under --names.",
            _listed([*lacking.values()]),
        )


def _listed(names: Sequence[str]) -> str:
    more = [f"and {len(names) - MAX_LISTED:,} more"] if len(names) > MAX_LISTED else []
    return "; ".join([*names[:MAX_LISTED], *more])


def _with_inner_histories(sources: Sequence[Path]) -> list[Path]:
    """Each source once. A history that lies in a folder of photos is a source too."""
    found: list[Path] = []
    for source in sources:
        if source.is_file():
            raise InputError(
                f"{source} is a file. Give a folder of photos or a history, or give a list of "
                "names with --names."
            )
        if is_history(source) or not source.is_dir():
            found.append(source)
            continue
        files = list_files(source)
        others = dict.fromkeys(file.parent for file in files if not is_photo(file))
        histories = [folder for folder in others if is_history(folder) and _has_names(folder)]
        for history in histories:
            log.info("%s is a history, so its named events are used too.", history)
        if not histories or any(map(is_photo, files)):
            found.append(source)
        found += histories
    return list({source.resolve(): source for source in found}.values())


def _has_names(path: Path) -> bool:
    with closing(History.existing(path)) as history:
        return any(each["lessons"] for each in listing(history))


def _joined(sets: Sequence[Collection[str]]) -> list[dict[str, str]]:
    """For each set of names, the class that each of them means.

    A name joins the longer one that it is short for, as `Banana` is for `Fruit/Banana`, unless its
    own set has both.
    """
    longer: dict[str, dict[str, str]] = defaultdict(dict)
    for name in (name for names in sets for name in names):
        for alias in _aliases(name):
            longer[alias].setdefault(joining_key(name), name)
    for names in sets:
        keys = {*map(joining_key, names)}
        for key in keys & longer.keys():
            if keys & longer[key].keys():
                del longer[key]
    spellings: dict[str, str] = {}

    def spelling(name: str) -> str:
        key = _longest(name, longer)
        return spellings.setdefault(key, unicodedata.normalize("NFC", " ".join(name.split())))

    return [{name: spelling(name) for name in names} for names in sets]


def _longest(name: str, longer: Mapping[str, Mapping[str, str]]) -> str:
    meanings = longer.get(joining_key(name), {})
    if len(meanings) > 1:
        raise InputError(
            f"The class {name!r} could be {' or '.join(map(repr, meanings.values()))}. Rename its "
            "folder or, in a history, rename it with `edge classes`."
        )
    return next(iter(meanings), joining_key(name))


def _aliases(name: str) -> set[str]:
    """The keys of the names that are short for this one: its path's end, and its first synonym."""
    shorter = (name.rpartition("/")[2], name.partition(",")[0])
    return {*map(joining_key, shorter)} - {joining_key(name), ""}
