"""From the engine's scores for a sighting to its event."""

import logging
from collections import Counter
from collections.abc import Sequence

from edge.core.lessons import is_nothing
from edge.core.records import Candidate, Event, Scores, Sighting, View
from edge.decide.decider import LabelledDecision
from edge.run.camera import Camera, Job

log = logging.getLogger(__name__)


def vote(scored: Sequence[tuple[View, Scores]], labels: Sequence[str] = ()) -> tuple[View, Scores]:
    """The first of the views that name the class with the most probability over all of them.

    One view speaks for the sighting, so its ranking is the engine's own and its scores replay.
    """
    if len(scored) == 1:
        return scored[0]

    def is_empty(scores: Scores) -> bool:
        best = scores.top_indices[0]
        return best < len(labels) and is_nothing(labels[best])

    # An animal that is in one photo of a burst has been there, however many are empty.
    scored = [pair for pair in scored if not is_empty(pair[1])] or scored
    support = Counter[int]()
    for _, scores in scored:
        ranking = zip(scores.top_indices.tolist(), scores.top_probabilities.tolist(), strict=True)
        support.update(dict(ranking))
    return max(scored, key=lambda pair: support[pair[1].top_indices[0]])


def make_event(job: Job, view: View, scores: Scores, decision: LabelledDecision) -> Event:
    """The event, which is also counted."""
    camera, sighting, labels = job.camera, job.sighting, job.camera.labels
    top = tuple(Candidate(k, labels[k], round(share, 6)) for k, share in decision.top)
    event = Event(
        id=sighting.id,
        camera=camera.name,
        frame=view.frame,
        index=decision.index,
        label=decision.label,
        confidence=round(decision.confidence, 6),
        raw_index=decision.raw_index,
        raw_label=decision.raw_label,
        top=top,
        tracker_state=camera.tracker.status.state,
        logits=scores.logits,
        box=view.box,
        crop=view.crop,
        began=sighting.began,
        novelty=decision.novelty,
        reason=decision.reason,
        observation=decision.observation,
        direction=sighting.direction,
        picture=job.crops[sighting.views.index(view)],
    )
    if event.is_ignored:
        camera.counts.ignored += 1
    else:
        camera.counts.events += 1
        camera.counts.changed += event.is_changed
        camera.counts.rejected += event.index is None
    _warn_of_uneven_training(camera)
    return event


def skip(camera: Camera, sighting: Sighting) -> None:
    """Count a sighting that has no finite scores."""
    camera.counts.not_finite += 1
    if camera.counts.not_finite.bit_count() == 1:  # the 1st, 2nd, 4th, 8th...
        log.warning(
            "%s: the scores of frame %d are not finite, so it is skipped (%d so far). "
            "If the model is FP16, export it as FP32.",
            *(camera.name, sighting.views[0].frame.index, camera.counts.not_finite),
        )


def _warn_of_uneven_training(camera: Camera) -> None:
    if camera.tracker.status.uneven_training and not camera.warned_of_training:
        camera.warned_of_training = True
        log.warning(
            "%s: the model seems to favour this site's common classes already, as after training "
            "on uneven data, so the prior is held back. To use it in full, run `edge calibrate`, "
            "or give the training set's counts as tracker.training_prior.",
            camera.name,
        )
