"""Groups a card's files into bursts, in order of capture.

Copying a card often resets its files' times, and their numbers wrap round, so the order comes from
the dates that the camera wrote. The numbers serve only to show where its clock went back, and
where it went on in a new folder.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from edge.video.dates import Capture, seconds

log = logging.getLogger(__name__)

BURST_GAP_S = 5.0  # A burst's photos are about a second apart, and a camera then rests for longer.
CLIP_GAP_S = 10.0  # A camera takes some seconds to change from photos to video.
MAX_BURST_S = 30.0  # This keeps a quick time-lapse from being one burst.
MAX_OFFSET_S = 15 * 3600  # A clip's date may be in UTC while the photos' dates are local.
RESET_S = 180 * 86_400  # A clock that loses power falls back to its date of manufacture.
MAX_NUMBER_STEP = 100  # This many files may have been deleted between two that remain.
FULL_FOLDER = 99  # No camera starts its numbers again before this one.
CAMERA_FOLDER = re.compile(r"[0-9]{3}(\w{5})")  # Cameras count up from 100MEDIA, or the like.
MEDIA_FOLDER = re.compile(r"(?i)(photo|picture|image|video|movie|clip)s?")
FIRST_WORD = re.compile(r"[^\W\d_].*?(?=[-_ ]+[0-9]{3})")  # It stands before a number or a date.
NUMBERED = re.compile(r"(?s)(.*?)([0-9]{1,9})(\D*)")


@dataclass(slots=True, eq=False)
class Shot:
    """One file of a card."""

    path: Path
    capture: Capture
    clip_s: float | None = None  # This is a clip's length, and None for a photo.
    modified_s: float = 0.0
    taken_at: datetime | None = None
    time_s: float = 0.0  # A file with no date has the time of the one before it by name.
    order_s: float = 0.0  # This goes on where `time_s` falls back with a clock that was reset.
    setting: int = 0  # This counts how often the clock has gone back.

    @property
    def is_clip(self) -> bool:
        return self.clip_s is not None


def bursts(shots: Sequence[Shot]) -> list[list[Shot]]:
    """`shots` come in the order of their names."""
    _date(shots)
    places = {shot.path.parent: shot.path.parent for shot in shots}
    for series in _series(shots):
        _follow_folders(series, places)
        _follow_clock(series)
    for before, shot in pairwise(shots):
        if shot.taken_at is None:
            shot.time_s, shot.order_s = before.time_s, before.order_s
    rank = {shot: number for number, shot in enumerate(shots)}
    return sorted(_grouped(shots, places), key=lambda burst: (burst[0].order_s, rank[burst[0]]))


def _grouped(shots: Sequence[Shot], places: dict[Path, Path]) -> list[list[Shot]]:
    """`places` leads from each folder to the first one that the same camera filled."""
    found: list[list[Shot]] = []
    latest: dict[object, list[Shot]] = {}
    stations = _stations_in_names(shots)
    for shot in sorted(shots, key=lambda shot: (shot.time_s, shot.is_clip)):
        place = places[shot.path.parent]
        # Some cameras keep their clips in VIDEO, beside their photos in PHOTO.
        card = place.parent if MEDIA_FOLDER.fullmatch(place.name) else place, stations.get(shot)
        camera = place, stations.get(shot), shot.capture.device, shot.setting
        burst = latest.get(card if shot.is_clip else camera)
        if not (burst and _goes_on(burst, shot)):
            found.append(burst := [])
        burst.append(shot)
        if shot.taken_at and not shot.is_clip:
            latest[camera] = latest[card] = burst
    return found


def _stations_in_names(shots: Sequence[Shot]) -> dict[Shot, str]:
    """Where stations share a folder, each one's files begin alike, as in Ridge_0001.JPG."""
    words = {shot: found[0] for shot in shots if (found := FIRST_WORD.match(shot.path.stem))}
    uses = Counter((shot.path.parent, word) for shot, word in words.items() if not shot.is_clip)
    shared = {key for key, count in uses.items() if count > 1}
    stations = Counter(folder for folder, _ in shared)
    return {
        shot: word
        for shot, word in words.items()
        if stations[shot.path.parent] > 1 and (shot.path.parent, word) in shared
    }


def _goes_on(burst: list[Shot], shot: Shot) -> bool:
    if shot.taken_at is None:
        return False
    gap_s = shot.time_s - burst[-1].time_s
    if shot.clip_s is None:
        return gap_s <= BURST_GAP_S and shot.time_s - burst[0].time_s <= MAX_BURST_S
    gap_if_dated_by_end_s = abs(gap_s - shot.clip_s)
    return min(gap_s, gap_if_dated_by_end_s) <= CLIP_GAP_S and not any(
        each.is_clip for each in burst
    )


def _date(shots: Sequence[Shot]) -> None:
    """A date with no offset is taken to be in the zone of the camera's photos that have one."""
    photos = {shot.path.with_suffix(""): shot for shot in shots if not shot.is_clip}
    by_folder: dict[Path, list[Shot]] = defaultdict(list)
    for photo in photos.values():
        by_folder[photo.path.parent].append(photo)
    card_zone = zone_of(photos.values())
    zones = {folder: zone_of(group) for folder, group in by_folder.items()}
    ordering_zone = card_zone or zone_of(x for x in shots if _has_offset(x)) or timezone.utc
    for shot in shots:
        taken = shot.capture.taken_at
        if shot.is_clip and taken:
            taken = clip_date(taken, zones.get(shot.path.parent, card_zone))
        elif shot.is_clip and (twin := photos.get(shot.path.with_suffix(""))):
            taken = twin.capture.taken_at
        shot.taken_at = taken
    _date_by_file_times(shots)
    for shot in shots:
        if shot.taken_at:
            shot.time_s = shot.order_s = seconds(shot.taken_at, ordering_zone)
    if undated := [shot for shot in shots if shot.taken_at is None]:
        undated[0].time_s = undated[0].order_s = next((x.time_s for x in shots if x.taken_at), 0.0)
        log.warning(
            "Files with no date of capture, such as %s: %d. Each is an event, in name order.",
            *(undated[0].path, len(undated)),
        )


def _date_by_file_times(shots: Sequence[Shot]) -> None:
    """A clip with no date takes its file's time, if the photos' file times match their dates."""
    for _, group in groupby(shots, lambda shot: shot.path.parent):
        folder = list(group)
        dates = {shot: shot.taken_at for shot in folder if shot.taken_at and not shot.is_clip}
        offsets_s = [seconds(taken) - shot.modified_s for shot, taken in dates.items()]
        times_s = [shot.modified_s for shot in dates]
        if not dates or np.ptp(times_s) <= MAX_BURST_S or np.ptp(offsets_s) > CLIP_GAP_S:
            continue
        photo, taken = next(iter(dates.items()))
        for shot in folder:
            if shot.is_clip and shot.taken_at is None and shot.modified_s:
                shot.taken_at = taken + timedelta(seconds=round(shot.modified_s - photo.modified_s))


def zone_of(shots: Iterable[Shot]) -> tzinfo | None:
    dates = (shot.capture.taken_at for shot in shots)
    return next((date.tzinfo for date in dates if date and date.tzinfo), None)


def clip_date(stated: datetime, zone: tzinfo | None) -> datetime:
    """A camera that knows no zone writes its own clock where a clip should have UTC."""
    return stated if zone or stated.utcoffset() else stated.replace(tzinfo=None)


def _has_offset(shot: Shot) -> bool:
    return bool(shot.capture.taken_at and shot.capture.taken_at.utcoffset())


def _series(shots: Sequence[Shot]) -> list[list[Shot]]:
    """The runs of dated files whose names, and whose folders' names, differ only in a number."""
    series: dict[object, list[Shot]] = defaultdict(list)
    for shot in shots:
        if shot.taken_at and (name := NUMBERED.fullmatch(shot.path.stem)):
            folder = shot.path.parent
            if numbered := CAMERA_FOLDER.fullmatch(folder.name):
                folder = folder.with_name(numbered[1])
            series[folder, name[1], name[3]].append(shot)
    return list(series.values())


def _is_next(before: Shot, shot: Shot, max_step: int) -> bool:
    names = (NUMBERED.fullmatch(each.path.stem) for each in (before, shot))
    first, second = (int(name[2]) for name in names if name)
    return 0 < second - first <= max_step or (first >= FULL_FOLDER and second <= 1)


def _follow_folders(series: list[Shot], places: dict[Path, Path]) -> None:
    """Two folders are one camera's only if the numbers and the time go on from one to the other."""
    for before, shot in pairwise(series):
        folder = shot.path.parent
        is_new = folder != before.path.parent
        if is_new and shot.time_s >= before.time_s and _is_next(before, shot, 1):
            places[folder] = places[before.path.parent]


def _follow_clock(series: list[Shot]) -> None:
    """Keeps what was taken after a reset behind what was taken before it, and warns of it."""
    steps = [(before, shot) for before, shot in pairwise(series) if _goes_back(before, shot)]
    if not steps:
        return
    before, shot = steps[0]
    log.warning(
        "The date goes back from %s to %s at %s (such places: %d). Unless the files were renamed, "
        "the camera's clock was reset, and its events' dates are wrong.",
        *(before.taken_at, shot.taken_at, shot.path, len(steps)),
    )
    if len(steps) > max(2, len(series) / 3):  # The files were renamed in another order.
        return
    after_step, shift_s = {shot for _, shot in steps}, 0.0
    for before, shot in pairwise(series):
        shot.setting = before.setting + (shot in after_step)
        if shot.time_s >= before.order_s - RESET_S:  # The clock is right, or has been set again.
            shift_s = 0.0
        elif shot in after_step:
            shift_s = before.order_s + MAX_BURST_S - shot.time_s
        shot.order_s = shot.time_s + shift_s


def _goes_back(before: Shot, shot: Shot) -> bool:
    margin_s = MAX_BURST_S if before.is_clip == shot.is_clip else MAX_OFFSET_S
    if shot.time_s >= before.time_s - margin_s:
        return False
    folder = shot.path.parent
    is_cards_next = folder != before.path.parent and folder.parent.name.upper() == "DCIM"
    return is_cards_next or _is_next(before, shot, MAX_NUMBER_STEP)
