"""From a decision to its event, which is also counted."""

import logging

from edge.core.errors import RunError
from edge.core.records import Candidate, Event, Scores
from edge.decide.decider import LabelledDecision
from edge.run.camera import Job

log = logging.getLogger(__name__)


def make_event(job: Job, view: int, scores: Scores, decision: LabelledDecision) -> Event:
    """`view` is the position of the view that speaks for the sighting, and `scores` are its own."""
    camera, sighting, labels = job.camera, job.sighting, decision.classes.labels
    event = Event(
        id=sighting.id,
        camera=camera.name,
        frame=sighting.views[view].frame,
        index=decision.index,
        label=decision.label,
        confidence=round(decision.confidence, 6),
        raw_index=decision.raw_index,
        raw_label=decision.raw_label,
        top=tuple(Candidate(k, labels[k], round(share, 6)) for k, share in decision.top),
        tracker_state=camera.decider.tracker.status.state,
        logits=scores.logits,
        box=sighting.views[view].box,
        crop=sighting.views[view].crop,
        began=sighting.began,
        novelty=decision.novelty,
        reason=decision.reason,
        needs_review=decision.needs_review,
        observation=decision.observation,
        direction=sighting.direction,
        picture=job.crops[view],
    )
    if decision.is_ignored:
        camera.counts.ignored += 1
    else:
        camera.counts.events += 1
        camera.counts.changed += event.is_changed
        camera.counts.rejected += event.index is None
    return event


def skip(job: Job) -> None:
    """Count a sighting that has no finite scores."""
    counts, frame = job.camera.counts, job.sighting.views[0].frame
    counts.not_finite += 1
    if counts.not_finite.bit_count() == 1:  # The 1st, 2nd, 4th, 8th and so on are told of.
        log.warning(
            "%s: the scores of frame %d are not finite, so it is skipped (%d so far). "
            "If the model is FP16, export it as FP32.",
            *(job.camera.name, frame.index, counts.not_finite),
        )
    if job.answer:
        job.answer.set_exception(RunError("The model's scores for that picture are not finite."))
