"""`edge evaluate` from end to end: what was asked for, the work, and the files that it writes."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.evaluation.measuring.experiment import FOLDS, SHARES, run_experiment
from edge.evaluation.measuring.findings import find
from edge.evaluation.measuring.replay import NEED_CALIBRATION, Setting, check_spans
from edge.evaluation.measuring.splits import Splitting
from edge.evaluation.measuring.study import CONTROL, run_study
from edge.evaluation.measuring.trials import Plan
from edge.evaluation.reading.contexts import read_contexts
from edge.evaluation.reading.sample import Sample, require_same_pictures
from edge.evaluation.reading.sources import logged_warnings, read_sample, score_photos
from edge.evaluation.reporting import files, tables, terminal
from edge.evaluation.reporting.verdict import judge_experiment, judge_study, with_rival
from edge.priors import METHODS
from edge.priors.rules import Goal
from edge.store.history import is_history
from edge.store.scores import ScoreSet


@dataclass(frozen=True)
class Request:
    """The command's arguments, under the same names."""

    source: Path
    photos: Path | None = None
    truth: Path | None = None
    named_at_random: bool = False
    model: Path | None = None
    camera: str | None = None
    site: str | None = None
    against: Path | None = None
    method: str | None = None  # these three default to what ran, if the scores say so
    window: int | str | None = None
    solve_every: int | str | None = None
    goal: Goal | None = None
    protected: tuple[str, ...] = ()
    calibration: str | None = None
    protocol: str | None = None
    splits: int | None = None
    test_share: float = Splitting.test_share
    seed: int = 0
    wanted_error: float = 0.05
    contexts: Path | None = None
    split: tuple[float, ...] = SHARES
    backend: str = "auto"
    save_scores: Path | None = None
    json: Path | None = None
    csv: Path | None = None
    report: Path | None = None
    force: bool = False

    @property
    def name(self) -> str:
        return self.source.resolve().name + (f" on {self.photos.name}" if self.photos else "")

    @property
    def input_id(self) -> str:
        return files.input_id(self.source, self.photos, self.camera)

    @property
    def calibrate_command(self) -> str:
        """With the user's own paths, as far as the request names them."""
        model = self.source if self.photos else self.model
        history = next(filter(is_history, filter(None, (self.source, self.truth))), None)
        paths = model or "MODEL", self.photos or history or "PHOTOS"
        return shlex.join(["edge", "calibrate", *map(str, paths)])


def evaluate(request: Request) -> str:
    """Write the files that were asked for, and return the text for the terminal."""
    _check_outputs(request)
    spans = filter(None, (request.window, request.solve_every))
    check_spans(spans, has_times=not request.photos)  # before long work
    with logged_warnings() as warnings:
        sample, rival = _read(request)
    sample = replace(sample, cautions=[*warnings, *sample.cautions])
    if request.contexts:
        return _run_experiment(request, sample, request.contexts)
    return _run_study(request, sample, rival)


def _check_outputs(request: Request) -> None:
    inputs = request.source, request.truth, request.against, request.contexts
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, (request.save_scores, request.json, request.csv, request.report)):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be overwritten.")
        taken.add(path.resolve())
        # Scores are data: the model that gave the earlier ones may have been replaced since.
        made_from = None if path == request.save_scores else request.input_id
        files.check_output(path, made_from, request.force)


def _read(request: Request) -> tuple[Sample, ScoreSet | None]:
    """The sample, and the other classifier's scores if there are any."""
    rival = read_sample(request.against, camera=request.camera).scores if request.against else None
    if request.photos:
        sample = score_photos(request.source, request.photos, request.backend)
    else:
        sample = read_sample(request.source, request.truth, request.model, request.camera)
    if request.save_scores:
        sample.scores.save(request.save_scores)
    if not sample.labelled.any() and is_history(request.source):
        raise InputError(f"{request.source} has no named events. Name some with `edge review`.")
    if not sample.labelled.any():
        raise InputError(
            f"{request.source} has no labels. Give --truth, or use `edge tune`, which needs none."
        )
    if request.against and rival:
        require_same_pictures(sample.scores, rival, request.against)
    if request.named_at_random:
        sample = replace(sample, unnamed=0)
    names = ClassNames(sample.scores.classes).reworded(sample.classes[: len(sample.scores.classes)])
    protected = [*sample.rules.protected, *map(names.find, request.protected)]
    rules = replace(sample.rules, protected=protected, goal=request.goal or sample.rules.goal)
    sample = replace(sample, rules=rules)
    calibrated = request.calibration in (None, "model") and not request.contexts
    models = [sample.scores, rival] if rival else [sample.scores]
    return sample.without_photos_seen_by(models, calibrated), rival


def _run_experiment(request: Request, sample: Sample, path: Path) -> str:
    members, folds = read_contexts(path, sample.scores.classes), request.splits or FOLDS
    experiment = run_experiment(sample, members, request.split, folds, request.seed)
    verdict = judge_experiment(experiment, sample)
    if request.json:
        files.write_json(request.json, request.input_id, verdict, experiment)
    if request.report:
        from edge.evaluation.reporting.page import experiment_page  # loads Matplotlib

        experiment_page(experiment).write(request.report, request.name, request.input_id, verdict)
    return terminal.as_text(verdict, [tables.contexts(experiment)])


def _run_study(request: Request, sample: Sample, rival_scores: ScoreSet | None) -> str:
    plan, rival = _plan(request, sample), None
    if rival_scores:
        other = sample.paired_with(rival_scores)
        rival = run_study(other, _plan(request, other), (CONTROL, plan.setting.method))
    study = run_study(sample, plan, METHODS)
    found = find(study, request.wanted_error, rival)
    verdict = judge_study(study, found, request.calibrate_command)
    if request.against and rival:
        verdict = with_rival(verdict, found, request.against.name, rival)
    if request.json:
        files.write_json(request.json, request.input_id, verdict, found)
    if request.csv:
        files.write_class_csv(request.csv, request.input_id, found.classes)
    if request.report:
        from edge.evaluation.reporting.page import study_page

        study_page(study, found).write(request.report, request.name, request.input_id, verdict)
    return terminal.as_text(verdict, terminal.findings_tables(found))


def _plan(request: Request, sample: Sample) -> Plan:
    """The model as it is, and a recording as it came, unless an option asks for something else."""
    splitting = None
    if request.protocol or request.splits or request.calibration == "fit":
        protocol = request.protocol or Splitting.protocol
        splitting = Splitting(protocol, request.splits, request.test_share, request.seed)
    in_order = sample.scores.is_recording and not splitting and request.site is None
    calibration = request.calibration or ("model" if sample.calibration else "none")
    if calibration == "model" and not sample.calibration:
        raise InputError("The scores come with no calibration. Give a calibrated --model.")
    setting = _setting(request, sample, in_order)
    if calibration == "none" and setting.method in NEED_CALIBRATION:
        raise InputError(
            f"The method {setting.method} needs a calibration. Give a calibrated --model, "
            "or --calibration fit."
        )
    names = ClassNames(sample.classes)
    typed = [] if request.site is None else request.site.strip(" ,").split(",")
    site = {names.find(name.strip()) for name in typed}
    check_spans((setting.window, setting.solve_every), in_order and sample.scores.times is not None)
    return Plan(setting, calibration, in_order, splitting, sorted(site), request.seed)


def _setting(request: Request, sample: Sample, in_order: bool) -> Setting:
    """What was asked for, or else what ran. A run with no adaptation leaves nothing to judge."""
    ran = sample.scores.tracker
    if not in_order or ran.get("method") not in METHODS[1:]:
        ran = {}
    asked = {key: value for key in vars(Setting()) if (value := getattr(request, key))}
    return Setting(**{**ran, **asked})
