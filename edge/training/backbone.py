"""The frozen backbone that a head is trained on: getting it, running it, and writing it out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from edge.classifier import Classifier
from edge.core.errors import InputError
from edge.core.records import Fit, Precision, Preprocessing, unit
from edge.core.samples import sample_pictures
from edge.core.sessions import open_session
from edge.model.folder import FORMAT, MANIFEST, Manifest, ModelFolder, digest_of, writing
from edge.model.half import to_fp16
from edge.model.new_head import Linear, MixedHead, with_head
from edge.model.picture import InputOptions
from edge.training.central_patches import with_central_patches
from edge.training.export import export
from edge.video.photo_sets import pictures

PHOTO_BACKBONE = "facebook/dinov2-small"
NAMES_BACKBONE = "google/siglip-base-patch16-224"
FRAMING = ("crop", "fit", "interpolation")  # These are applied outside the graph.
LEAST_FP16_COSINE = 0.99  # Rounding leaves an embedding much nearer than this to its FP32 form.


class Built(NamedTuple):
    manifest: Manifest
    graph: bytes


def is_model_folder(backbone: str) -> bool:
    return Path(backbone, MANIFEST).exists()


def bare_backbone(
    backbone: str, scratch: Path, options: dict[str, Any], for_photos_alone: bool
) -> ModelFolder:
    """A folder with no classes, whose model sees the whole photo unless `options` say otherwise."""
    given = {name: value for name, value in options.items() if value is not None}
    asked = InputOptions(**given)
    if is_model_folder(backbone):
        if fixed := [name for name in given if name not in FRAMING]:
            raise InputError(f"--{fixed[0]} has no use with a model folder, which has its own.")
        source = ModelFolder.open(backbone)
    else:
        source = export(backbone, scratch / "source", bare=True, build_engine=False, **given).folder
    framing = _framed(source.preprocessing, asked)
    graph = with_head(onnx.load(source.graph_path), None)
    if for_photos_alone and framing.fit != "crop":
        graph = with_head(with_central_patches(graph), None)
    manifest = source.manifest.model_copy(update={"preprocessing": framing})
    with writing(scratch / "bare", *_built(manifest, graph, ())) as folder:
        return folder


def _framed(own: Preprocessing, asked: InputOptions) -> Preprocessing:
    """Stretching spends all of the input on the picture, so it shows small things best."""
    whole: Fit = "pad" if own.fit == "pad" else "stretch"
    fit, crop = asked.fit or ("crop" if asked.crop else whole), asked.crop
    if crop is None:
        crop = own.crop if fit == own.fit == "crop" else 1.0
    return replace(own, fit=fit, crop=crop, interpolation=asked.interpolation or own.interpolation)


def build(bare: ModelFolder, labels: tuple[str, ...], head: Linear | MixedHead | None) -> Built:
    return _built(bare.manifest, with_head(onnx.load(bare.graph_path), head), labels)


def _built(manifest: Manifest, model: onnx.ModelProto, labels: tuple[str, ...]) -> Built:
    graph = model.SerializeToString()
    changes = {"format": FORMAT, "labels": labels, "ids": {}, "guessed": ()}
    digests = dict.fromkeys(("source_digest", "graph_digest"), digest_of(graph))
    return Built(manifest.model_copy(update=changes | digests), graph)


def check_precision(bare: ModelFolder, wanted: Precision | None) -> None:
    """Refuse a precision that the backbone cannot be given, before any photo is read."""
    if wanted in (None, bare.precision):
        return
    if bare.precision != "fp32":
        raise InputError(
            f"The backbone is already {bare.precision.upper()}. Leave out --precision, or start "
            "from its FP32 form."
        )
    full = onnx.load(bare.graph_path)
    size = bare.preprocessing
    frames = {"frame": sample_pictures(size.height, size.width)[-1][None]}
    before, after = (
        unit(open_session(graph).run(["embedding"], frames)[0][0])
        for graph in (full, to_fp16(full))
    )
    if not np.linalg.norm(before - after) ** 2 <= 2 - 2 * LEAST_FP16_COSINE:  # NaN fails too.
        raise InputError("In FP16 the backbone gives other embeddings. Leave out --precision fp16.")


def halved(built: Built) -> Built:
    """The same model in FP16. It keeps its identity, so lessons and saved state still apply."""
    graph = to_fp16(onnx.load_from_string(built.graph)).SerializeToString()
    changes = {"precision": "fp16", "graph_digest": digest_of(graph)}
    return Built(built.manifest.model_copy(update=changes), graph)


def embed(
    bare: ModelFolder, photos: Sequence[Path], backend: str, threads: int | None
) -> tuple[list[Path], np.ndarray, np.ndarray]:
    """The photos that can be read, their embeddings, and those of their mirror images."""

    def both_ways() -> Iterator[tuple[Path, np.ndarray]]:
        for path, picture in pictures(photos, bare.preprocessing, "Reading photos"):
            yield from ((path, picture), (path, picture[:, ::-1]))

    classifier = Classifier(bare)
    with closing(classifier.open_backend(backend, threads, recorded=True)) as engine:
        scored = [(path, x.embedding) for path, x in classifier.score(both_ways(), engine)]
    embeddings = unit(np.array([embedding for _, embedding in scored]))
    return [path for path, _ in scored[::2]], embeddings[::2], embeddings[1::2]


def picture_cost_s(folder: ModelFolder, backend: str, threads: int | None) -> tuple[float, str]:
    """The least time that one picture takes here, in a few tries, and the backend that took it."""
    classifier, size = Classifier(folder), folder.preprocessing
    times_s = []
    with closing(classifier.open_backend(backend, threads)) as engine:
        for picture in sample_pictures(size.height, size.width)[:3]:
            start_s = time.perf_counter()
            list(classifier.score([("a sample picture", picture)], engine))
            times_s.append(time.perf_counter() - start_s)
        return min(times_s), engine.name
