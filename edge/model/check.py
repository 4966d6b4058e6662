"""Running a model on sample pictures, to learn what it gives and to hold its export to that."""

from collections.abc import Callable, Iterable

import numpy as np
from onnx import ModelProto
from scipy.special import log_softmax

from edge.core.errors import InputError
from edge.core.records import Precision
from edge.core.sessions import open_session
from edge.model.graph import refusing
from edge.model.head import Head
from edge.model.picture import PictureInput

# The error allowed in a log-probability, as a share of their range. Rounding stays well within
# these, while a wrong layout or colour order moves the scores by a good part of that range.
TOLERANCE: dict[Precision, float] = {"fp32": 0.002, "fp16": 0.03, "int8": 0.1}
# After a Softmax or Sigmoid, the source's own probabilities are too coarse to compare below these.
NEGLIGIBLE: dict[Precision, float] = {"fp32": 1e-3, "fp16": 1e-2, "int8": 0.05}


def source_outputs(
    model: ModelProto, picture: PictureInput, samples: Iterable[np.ndarray]
) -> dict[str, np.ndarray]:
    """Each tensor that the user's own model gives, with a row a sample."""
    with refusing("ONNX Runtime cannot run the model"):
        session = open_session(model)
        names = [output.name for output in session.get_outputs() if "seq(" not in output.type]
        batches = (picture.normalise(sample).repeat(picture.batch, axis=0) for sample in samples)
        runs = [session.run(names, {picture.name: batch}) for batch in batches]
        return {
            name: np.stack([_first(run[index], picture.batch) for run in runs])
            for index, name in enumerate(names)
        }


def _first(output: np.ndarray, batch: int) -> np.ndarray:
    """The first picture's part of an output, which may have lost its batch axis."""
    return output[0] if output.shape[:1] == (batch,) else output


def fused_logits(fused: ModelProto) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a picture to its logits."""
    session = open_session(fused)
    neutral = {
        "log_prior": np.zeros(session.get_outputs()[0].shape, np.float32),
        "inverse_temperature": np.ones((1, 1), np.float32),
    }
    return lambda picture: session.run(["logits"], {"frame": picture[None], **neutral})[0][0]


def check_against_source(
    fused: ModelProto,
    samples: list[np.ndarray],
    head: Head,
    outputs: np.ndarray,
    precision: Precision,
) -> float:
    """The largest difference in a probability. `outputs` are the source's, a row a sample."""
    expected = head.log_probabilities(outputs)
    if np.isnan(expected).any():
        raise InputError("The model gives scores that are not finite. Its weights may be damaged.")
    advice = "Export it from its framework in evaluation mode, with a batch of 1, ending in logits."
    with refusing("The model does not run once it is cut down to one picture", advice):
        logits = np.stack([*map(fused_logits(fused), samples)])
    if precision == "fp16":
        advice = "Try --precision fp32."
    if not np.isfinite(logits).all():
        raise InputError(f"In {precision.upper()} the model's scores are not finite. {advice}")
    found = log_softmax(logits.astype(np.float64), axis=1)
    floor = np.log(NEGLIGIBLE[precision]) if head.tail or head.gives_probabilities else -np.inf
    error = np.abs(np.logaddexp(found, floor) - np.logaddexp(expected, floor)).max()
    if error > TOLERANCE[precision] * max(np.ptp(logits, axis=1).max(), 1):
        raise InputError(
            f"The {precision.upper()} graph disagrees with the source model, by {error:.2g} in a "
            f"log-probability. {advice}"
        )
    return float(np.abs(np.exp(found) - np.exp(expected)).max())
