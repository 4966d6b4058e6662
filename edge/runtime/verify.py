"""Holding a new engine to the ONNX graph that it was built from.

Engines have been known to build cleanly and then give NaN, zeros or the wrong type of index.
"""

import numpy as np

from edge.core.errors import RunError
from edge.core.protocols import Backend, infer
from edge.core.records import Correction, Fusion, Precision, Scores
from edge.core.samples import sample_pictures
from edge.runtime.cpu import OnnxRuntimeBackend
from edge.runtime.precision import graph_precisions

# The largest error in a logit, as a share of the logits' range. Honest rounding is far below
# these (FP32 runs as TF32, with a 10-bit mantissa), and an engine of zeros is at 0.5 or above.
LOGIT_TOLERANCE: dict[Precision, float] = {"fp32": 0.02, "fp16": 0.05, "int8": 0.2}
TAUGHT_CLASSES = 6  # enough to fill the ranking of a bare backbone
PROBABILITY_TOLERANCE = 0.05  # relative; well under what a stale or ignored prior does


def verify_engine(engine: Backend, reference: OnnxRuntimeBackend, at_once: int = 1) -> float:
    """The engine's largest error, as a share of the scores' range. RunError if it is unfit."""
    random = np.random.default_rng(0)
    pictures = sample_pictures(*reference.picture_shape[:2])
    trials = [(picture, _made_up_fusion(reference, random)) for picture in pictures]
    expected, results = [infer(reference, *trial) for trial in trials], []
    for number, (_, fusion) in enumerate(trials):
        for picture in pictures[number : number + at_once] if number % at_once == 0 else ():
            engine.load(picture)
        engine.launch(fusion)
        results.append(engine.collect())

    precisions = graph_precisions(reference.graph_path)
    advice = "Run with `--backend onnxruntime`" + (
        ", or export with `--precision fp32`." if len(precisions) > 1 else "."
    )
    errors = [_error(results, expected, output) for output in ("logits", "embedding")]
    if not np.isfinite(errors).all():
        raise RunError(f"The new engine gives scores that are not finite. {advice}")
    error = max(errors)
    tolerance = max(LOGIT_TOLERANCE[precision] for precision in precisions)
    if not error <= tolerance:
        raise RunError(
            f"The new engine's scores differ from the ONNX graph's by {error:.0%} of their range, "
            f"and {tolerance:.0%} is allowed. {advice}"
        )
    if not all(_fused(scores, fusion) for scores, (_, fusion) in zip(results, trials, strict=True)):
        raise RunError(f"The new engine's ranking does not follow its scores and prior. {advice}")
    return error


def _made_up_fusion(reference: OnnxRuntimeBackend, random: np.random.Generator) -> Fusion:
    """A prior, a temperature and, where the graph takes them, lessons with a few new classes."""
    classes, correction = reference.num_classes, None
    if reference.features:
        classes += TAUGHT_CLASSES
        weights = random.normal(0, 2, (TAUGHT_CLASSES, reference.features)).astype(np.float32)
        rows = random.integers(len(weights), size=classes, dtype=np.int32)
        limits = np.sort(random.normal(0, 3, (2, classes)), axis=0).astype(np.float32)
        correction = Correction(weights, rows, 1.2, limits)
    log_prior = random.normal(0, 3, classes).astype(np.float32)
    return Fusion(log_prior, random.uniform(0.5, 1.5), correction)


def _error(results: list[Scores], expected: list[Scores], output: str) -> float:
    if getattr(expected[0], output) is None or not getattr(expected[0], output).size:
        return 0.0
    found, right = (np.array([getattr(x, output) for x in each]) for each in (results, expected))
    return float(np.abs(found - right).max() / max(np.ptp(right), 1.0))


def _fused(scores: Scores, fusion: Fusion) -> bool:
    """Whether the ranking follows from the engine's own logits. Near ties may go either way."""
    fused = fusion.apply(scores.logits.astype(float), scores.embedding)
    probabilities = np.exp(fused - np.logaddexp.reduce(fused))
    indices = scores.top_indices
    if indices.min() < 0 or indices.max() >= len(fused):
        return False
    best = np.sort(probabilities)[::-1][: len(indices)]
    return all(
        np.allclose(claimed, best, rtol=PROBABILITY_TOLERANCE, atol=1e-6)
        for claimed in (scores.top_probabilities, probabilities[indices])
    )
