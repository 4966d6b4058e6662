"""From an ONNX file or a hub name to a model folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from edge import runtime
from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.records import Precision
from edge.core.samples import sample_pictures
from edge.model import check, hub, source
from edge.model.backbone import cut_backbone
from edge.model.embedding import backbone_output, last_linear_input
from edge.model.folder import Manifest, ModelFolder, check_destination, digest_of, writing
from edge.model.fusion import fuse
from edge.model.head import Head, find_head, refuse_detector
from edge.model.labels import check_count, checked, read_labels
from edge.model.picture import InputOptions, PictureInput, find_picture_input
from edge.model.precision import own_precision, to_fp16
from edge.training.quantise import Int8Cost, QuantisationPhotos, quantise

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    """The new folder, with what export found out and what it had to assume."""

    folder: ModelFolder
    picture: PictureInput
    head: Head | None  # None for a bare backbone
    stated: InputOptions  # by the user or the hub; the rest of the preprocessing was assumed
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
    **preprocessing: Any,
) -> Exported:
    """Write a model folder. `labels` is a file or names; `preprocessing` is as `InputOptions`.

    With `bare`, any classifier is left out, and only the embedding is kept.
    """
    options, out_dir = InputOptions(**preprocessing), Path(out_dir)
    check_destination(out_dir)
    names, origin = _given_labels(labels)
    original = load_original(model, options.size)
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
    unquantised = "fp32" if photos else precision
    fused = fuse(backbone if unquantised == came_in else to_fp16(backbone), picture, head)
    difference, int8_cost = 0.0, None
    if head:
        expected = outputs[head.output]
        difference = check.check_against_source(fused, samples, head, expected, unquantised)
    if head and photos:
        chosen = QuantisationPhotos.choose(Path(photos), names)
        fused, int8_cost = quantise(backbone, picture, head, chosen)

    last = head.tensor if head else embedding
    graph = fused.SerializeToString()
    manifest = Manifest(
        source=original.name,
        source_digest=digest_of(original.model.graph.SerializeToString() + last.encode()),
        graph_digest=digest_of(graph),
        precision=precision,
        channels=picture.channels,
        preprocessing=picture.preprocessing,
        labels=names,
    )
    with writing(out_dir, manifest, graph) as folder:
        paths = folder.graph_path, folder.engines_path
        engine_path = runtime.prepare_engine(*paths) if build_engine else None
    _review_calibration(folder)
    return Exported(folder, picture, head, options, difference, int8_cost, engine_path)


def load_original(model: str | Path, size: int | None) -> source.Original:
    repository = hub.repository(str(model))
    return hub.load(repository, size) if repository else source.load(Path(model))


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
        if photos or wanted not in ("fp32", came_in):
            raise InputError(
                f"The model is already {came_in.upper()}. Export it with no --precision or "
                "--photos, or start from its FP32 form."
            )
        log.info("The model is already %s, and stays so.", came_in.upper())
        return came_in
    if wanted == "int8" and not photos:
        raise InputError("--precision int8 needs --photos DIR, from which it sets its ranges.")
    if wanted != "int8" and photos:
        raise InputError("--photos is for --precision int8. To calibrate, run `edge calibrate`.")
    return wanted


def _review_calibration(folder: ModelFolder) -> None:
    """Export never touches an earlier calibration, but says what becomes of it."""
    try:
        if Classifier.of(folder).calibration:
            log.info("The folder's calibration is kept.")
    except InputError as error:
        log.warning("%s", error)
