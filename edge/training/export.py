"""From an ONNX file, a hub name or a saved model's folder to a model folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from edge import runtime
from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.labels import Labels
from edge.core.records import Precision
from edge.core.samples import sample_pictures
from edge.model import check, guess, hub, source
from edge.model.backbone import cut_backbone
from edge.model.embedding import backbone_output, last_linear_input
from edge.model.folder import Manifest, ModelFolder, check_destination, digest_of, holds, writing
from edge.model.fusion import fuse
from edge.model.half import to_fp16
from edge.model.head import Head, find_head, refuse_detector
from edge.model.labels import check_count, checked, read_labels
from edge.model.picture import InputOptions, PictureInput, find_picture_input
from edge.model.precision import own_precision
from edge.model.processor import match_processor
from edge.training.conventions import RAW, Convention, Trial, try_conventions
from edge.training.quantise import Int8Cost, QuantisationPhotos, quantise
from edge.video.photo_sets import all_photos, labelled_photos
from edge.video.preprocess import prepare

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    """The new folder, with what export found out and what it had to assume."""

    folder: ModelFolder
    picture: PictureInput
    head: Head | None  # None for a bare backbone
    stated: InputOptions  # by the user or the hub; the rest of the preprocessing was assumed
    trial: Trial | None  # What labelled photos made of the assumed preprocessing.
    difference: float  # from the source model, in any probability, before any quantising
    int8_cost: Int8Cost | None
    engine_path: Path | None


def export(
    model: str | Path,
    out_dir: str | Path,
    labels: str | Path | Sequence[str] | None = None,
    *,
    precision: Precision = "fp32",
    photos: str | Path | None = None,
    output_name: str | None = None,
    bare: bool = False,
    build_engine: bool = True,
    force: bool = False,
    **preprocessing: Any,
) -> Exported:
    """Write a model folder. `labels` is a file or names; `preprocessing` is as `InputOptions`.

    With `bare`, any classifier is left out, and only the embedding is kept. Another model that
    is in the folder is replaced only with `force`.
    """
    options, out_dir = InputOptions(**preprocessing), Path(out_dir)
    check_destination(out_dir, force=True)  # Whether it holds this very model is known later.
    names, origin = _given_labels(labels)
    original = load_original(model, options.size)
    if original.processor and not options.is_complete:
        options = options.over(match_processor(original.processor, prepare))
    options, names = options.over(original.options), names or original.labels
    bare = bare or original.is_backbone

    refuse_detector(original.model)
    picture = find_picture_input(original.model, options)
    samples = sample_pictures(picture.preprocessing.height, picture.preprocessing.width)
    outputs = check.source_outputs(original.model, picture, samples)
    if bare:
        if labels or photos:
            raise InputError(f"{original.name} is a backbone with no classes. Use `edge train`.")
        head, names = None, ()
        embedding = original.embedding or backbone_output(original.model, outputs)
    else:
        head = find_head(original.model, outputs, output_name, len(names) if names else None)
        embedding = last_linear_input(original.model, head.tensor) or head.tensor
        if isinstance(labels, str | Path) and len(names) != head.num_classes:
            names = read_labels(Path(labels), head.num_classes)
        names = names or _numbers_as_labels(head.num_classes)
        check_count(names, head.num_classes, origin)

    backbone = cut_backbone(original.model, picture, head, embedding)
    came_in = own_precision(backbone)
    precision = _precision(came_in, precision, photos)
    is_quantised = precision == "int8" and came_in != "int8"
    truth = _truth(Path(photos), names, is_quantised) if photos else None
    guessed, trial = picture.guessed(options), None
    if truth and guessed:
        first = Convention(picture.channels, picture.preprocessing)
        trial = try_conventions(fuse(backbone, picture, head), first, guessed, truth)
    if trial:
        picture = replace(picture, **trial.best._asdict())
        outputs = check.source_outputs(original.model, picture, samples)
    elif "levels" in guessed:
        _check_guess(original, picture, head, outputs)

    last = head.tensor if head else embedding
    manifest = Manifest(
        source=original.name,
        source_digest=digest_of(original.model.graph.SerializeToString() + last.encode()),
        graph_digest=digest_of(b""),  # The graph is made once the folder is known to be free.
        precision=precision,
        channels=picture.channels,
        preprocessing=picture.preprocessing,
        guessed=guessed if head else (),
        labels=names,
        ids=dict(names.ids) if isinstance(names, Labels) else {},
    )
    check_destination(out_dir, force or holds(out_dir, manifest))

    unquantised = "fp32" if is_quantised else precision
    fused = fuse(backbone if unquantised == came_in else to_fp16(backbone), picture, head)
    difference, int8_cost = 0.0, None
    if head:
        expected = outputs[head.output]
        difference = check.check_against_source(fused, samples, head, expected, unquantised)
    if head and photos and is_quantised:
        chosen = QuantisationPhotos.choose(Path(photos), truth)
        fused, int8_cost = quantise(backbone, picture, head, chosen)

    graph = fused.SerializeToString()
    manifest = manifest.model_copy(update={"graph_digest": digest_of(graph)})
    with writing(out_dir, manifest, graph) as folder:
        paths = folder.graph_path, folder.engines_path
        engine_path = runtime.prepare_engine(*paths) if build_engine else None
    _review_calibration(folder)
    return Exported(folder, picture, head, options, trial, difference, int8_cost, engine_path)


def load_original(model: str | Path, size: int | None) -> source.Original:
    repository = hub.repository(str(model))
    return hub.load(repository, size) if repository else source.load(Path(model))


def _truth(photos: Path, names: Sequence[str], may_be_unlabelled: bool) -> dict[Path, int] | None:
    all_photos(photos)  # A folder that is missing or empty is refused in any case.
    try:
        return labelled_photos(photos, names)
    except InputError as error:
        if not may_be_unlabelled:
            raise
        log.info("INT8's accuracy is not measured, only its agreement with FP32. %s", error)
        return None


def _check_guess(
    original: source.Original,
    picture: PictureInput,
    head: Head | None,
    outputs: dict[str, np.ndarray],
) -> None:
    if head is None:
        guess.refuse_own_scaling(original.model)
        guess.refuse_other_framework(original.model)
        return
    steps = replace(picture.preprocessing, mean=(0, 0, 0), std=RAW)
    samples = sample_pictures(steps.height, steps.width)
    raw = check.source_outputs(original.model, replace(picture, preprocessing=steps), samples)
    try:
        guess.refuse_own_scaling(original.model)
        guess.refuse_unresponsive(*(head.log_probabilities(x[head.output]) for x in (outputs, raw)))
        guess.refuse_other_framework(original.model)
    except InputError as error:
        raise InputError(f"{error} Or give labelled photos with --photos DIR.") from error


def _given_labels(labels: str | Path | Sequence[str] | None) -> tuple[tuple[str, ...], str]:
    """The names, and what to call their origin in a message."""
    if labels is None:
        return (), "The model's own list"
    if isinstance(labels, str | Path):
        return read_labels(Path(labels)), str(labels)
    return checked(labels, "The list"), "The list"


def _numbers_as_labels(num_classes: int) -> tuple[str, ...]:
    log.warning("The model names no classes, so they are numbered. Name them with --labels FILE.")
    return tuple(map(str, range(num_classes)))


def _precision(came_in: Precision, wanted: Precision, photos: str | Path | None) -> Precision:
    if wanted not in get_args(Precision):
        raise InputError(f"The precision is fp32, fp16 or int8, not {wanted!r}.")
    if came_in != "fp32":
        if wanted not in ("fp32", came_in):
            raise InputError(
                f"The model is already {came_in.upper()}. Export it with no --precision, or "
                "start from its FP32 form."
            )
        log.info("The model is already %s, and stays so.", came_in.upper())
        return came_in
    if wanted == "int8" and not photos:
        raise InputError("--precision int8 needs --photos DIR, from which it sets its ranges.")
    return wanted


def _review_calibration(folder: ModelFolder) -> None:
    """Export never touches an earlier calibration, but says what becomes of it."""
    try:
        if Classifier.of(folder).calibration:
            log.info("The folder's calibration is kept.")
    except InputError as error:
        log.warning("%s", error)
