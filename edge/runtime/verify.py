"""Holding a new engine to the ONNX graph that it was built from.

Engines have been known to build cleanly and then give NaN, zeros or the wrong type of index.
"""

from collections.abc import Iterable

import numpy as np

from edge.core.errors import RunError
from edge.core.records import Correction, Fusion, Precision, Scores
from edge.core.samples import sample_pictures
from edge.runtime.driver import Backend
from edge.runtime.precision import graph_precisions
from edge.runtime.split import Session, SplitGraph
from edge.runtime.tensors import FusionInputs, Tensors

# The largest error in a logit, as a share of the logits' range. Honest rounding is far below
# these (FP32 runs as TF32, with a 10-bit mantissa), and an engine of zeros is at 0.5 or above.
LOGIT_TOLERANCE: dict[Precision, float] = {"fp32": 0.02, "fp16": 0.05, "int8": 0.2}
TAUGHT_CLASSES = 6  # enough to fill the ranking of a bare backbone
PROBABILITY_TOLERANCE = 0.05  # relative; well under what a stale or ignored prior does


class UnfitEngineError(RunError):
    """The engine runs and gives wrong answers, as it would again after another build."""


def verify_engine(engine: Backend, graph: SplitGraph, batch_sizes: Iterable[int]) -> float:
    """The engine's largest error in batches of these sizes, as a share of the scores' range."""
    random, reference = np.random.default_rng(0), Session(graph.scorer)
    pictures = sample_pictures(*graph.shapes["frame"][1:3])
    answers = [reference.run({"frame": picture[None]}) for picture in pictures]
    expected, fusions, results = [], [], []
    for size in batch_sizes:
        for start in range(0, len(pictures), size):
            batch = np.arange(start, start + size) % len(pictures)
            for n, ticket in zip(batch, engine.submit([pictures[n] for n in batch]), strict=True):
                expected.append(answers[n])
                fusions.append(_made_up_fusion(FusionInputs(graph.shapes), random))
                results.append(ticket(fusions[-1]))

    precisions = graph_precisions(graph.scorer)
    advice = "Run with `--backend onnxruntime`" + (
        ", or export with `--precision fp32`." if len(precisions) > 1 else "."
    )
    errors = [_error(results, expected, output) for output in expected[0]]
    if not np.isfinite(errors).all():
        raise UnfitEngineError(f"The new engine gives scores that are not finite. {advice}")
    error = max(errors)
    tolerance = max(LOGIT_TOLERANCE[precision] for precision in precisions)
    if not error <= tolerance:
        raise UnfitEngineError(
            f"The new engine's scores differ from the ONNX graph's by {error:.0%} of their range, "
            f"and {tolerance:.0%} is allowed. {advice}"
        )
    if not all(map(_fused, results, fusions)):
        raise UnfitEngineError(f"The new engine's ranking does not follow its scores. {advice}")
    return error


def _made_up_fusion(graph: FusionInputs, random: np.random.Generator) -> Fusion:
    """A prior, a temperature and, where the graph takes them, lessons with a few new classes."""
    classes, correction = graph.num_classes, None
    if graph.features:
        classes += TAUGHT_CLASSES
        weights = random.normal(0, 2, (TAUGHT_CLASSES, graph.features)).astype(np.float32)
        rows = random.integers(len(weights), size=classes, dtype=np.int32)
        limits = np.sort(random.normal(0, 3, (2, classes)), axis=0).astype(np.float32)
        correction = Correction(weights, rows, 1.2, limits)
    log_prior = random.normal(0, 3, classes).astype(np.float32)
    return Fusion(log_prior, random.uniform(0.5, 1.5), correction)


def _error(results: list[Scores], expected: list[Tensors], output: str) -> float:
    found = np.array([getattr(scores, output) for scores in results])
    right = np.concatenate([tensors[output] for tensors in expected])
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
