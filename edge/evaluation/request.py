"""`edge evaluate` from end to end: what was asked for, the work, and the files that it writes."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from edge.core.errors import InputError
from edge.core.names import ClassNames
from edge.core.storage import check_writable
from edge.evaluation.measuring.experiment import FOLDS, SHARES, run_experiment
from edge.evaluation.measuring.findings import find
from edge.evaluation.measuring.replay import NEED_CALIBRATION, Setting, check_spans
from edge.evaluation.measuring.splits import Splitting
from edge.evaluation.measuring.study import CONTROL, Plan, run_study
from edge.evaluation.reading.contexts import read_contexts
from edge.evaluation.reading.sample import Sample, load_scores, score_photos
from edge.evaluation.reporting import tables, terminal
from edge.evaluation.reporting.tables import Table
from edge.evaluation.reporting.verdict import Verdict, judge_experiment
from edge.priors import METHODS
from edge.priors.rules import ClassRules, Goal
from edge.store.scores import ScoreSet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The command's arguments, under the same names."""

    source: Path
    photos: Path | None = None
    truth: Path | None = None
    model: Path | None = None
    camera: str | None = None
    site: str | None = None
    against: Path | None = None
    method: str | None = None  # these three default to what ran, if the scores say so
    window: int | str | None = None
    solve_every: int | str | None = None
    goal: Goal = "accuracy"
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

    @property
    def name(self) -> str:
        return self.source.resolve().name + (f" on {self.photos.name}" if self.photos else "")


def evaluate(request: Request) -> str:
    """Write the files that were asked for, and return the text for the terminal."""
    _check_outputs(request)
    spans = filter(None, (request.window, request.solve_every))
    check_spans(spans, has_times=not request.photos)  # before long work
    rival = load_scores(request.against, camera=request.camera) if request.against else None
    if request.photos:
        scores = score_photos(request.source, request.photos, request.backend)
    else:
        scores = load_scores(request.source, request.model, request.camera)
    protected = tuple(map(ClassNames(scores.classes).find, request.protected))
    rules = ClassRules(protected=protected, goal=request.goal)
    sample = replace(Sample.of(scores, request.truth), rules=rules)
    if request.save_scores:
        scores.save(request.save_scores)
    if not sample.labelled.any():
        raise InputError(
            f"{request.source} has no labels. Give --truth, or use `edge tune`, which needs none."
        )
    if request.contexts:
        verdict, shown = _run_experiment(request, sample, request.contexts)
    else:
        verdict, shown = _run_study(request, sample, rival)
    for caution in verdict.cautions:
        log.warning("%s", caution)
    return terminal.as_text(verdict, shown)


def _check_outputs(request: Request) -> None:
    inputs = request.source, request.truth, request.against, request.contexts
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, (request.save_scores, request.json, request.csv, request.report)):
        if str(path) == "-":
            raise InputError("Results go to a file, not to '-'. Give its name.")
        check_writable(path)
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be overwritten.")
        taken.add(path.resolve())


def _run_experiment(request: Request, sample: Sample, path: Path) -> tuple[Verdict, list[Table]]:
    members, folds = read_contexts(path, sample.scores.classes), request.splits or FOLDS
    experiment = run_experiment(sample, members, request.split, folds, request.seed)
    verdict = judge_experiment(experiment, sample)
    if request.json:
        terminal.write_json(request.json, verdict, experiment)
    if request.report:
        from edge.evaluation.reporting.page import write_experiment_report  # loads Matplotlib

        write_experiment_report(request.report, request.name, experiment, verdict)
    return verdict, [tables.contexts(experiment)]


def _run_study(
    request: Request, sample: Sample, rival_scores: ScoreSet | None
) -> tuple[Verdict, list[Table]]:
    plan, rival = _plan(request, sample), None
    if request.against and rival_scores:
        other = sample.paired_with(rival_scores, request.against)
        other_study = run_study(other, _plan(request, other), (CONTROL, plan.setting.method))
        rival = request.against.name, other_study
    study = run_study(sample, plan, METHODS)
    findings = find(study, request.wanted_error, request.seed, rival)
    if request.json:
        terminal.write_json(request.json, findings.verdict, findings)
    if request.csv:
        terminal.write_class_csv(request.csv, findings.classes)
    if request.report:
        from edge.evaluation.reporting.page import write_study_report

        write_study_report(request.report, request.name, study, findings)
    return findings.verdict, list(terminal.findings_tables(findings))


def _plan(request: Request, sample: Sample) -> Plan:
    """A recording is replayed as it came, unless an option asks for its rows to be split."""
    asks = request.protocol or request.splits or request.site or request.calibration == "fit"
    protocol, splitting = request.protocol or "kfold", None
    if asks or not sample.scores.is_recording:
        splitting = Splitting(protocol, request.splits, request.test_share, request.seed)
    usual = "model" if sample.calibration else "fit" if splitting else "none"
    calibration = request.calibration or usual
    if calibration == "model" and not sample.calibration:
        raise InputError("The scores come with no calibration. Give a calibrated --model.")
    setting = _setting(request, sample, in_order=not splitting)
    if calibration == "none" and setting.method in NEED_CALIBRATION:
        raise InputError(
            f"The method {setting.method} needs a calibration. Give a calibrated --model, "
            "or --calibration fit."
        )
    names = ClassNames(sample.scores.classes)
    typed = [] if request.site is None else request.site.strip(" ,").split(",")
    site = {names.find(name.strip()) for name in typed}
    has_times = not splitting and sample.scores.times is not None
    check_spans((setting.window, setting.solve_every), has_times)
    return Plan(setting, splitting, calibration, sorted(site))


def _setting(request: Request, sample: Sample, in_order: bool) -> Setting:
    """What was asked for, or else what ran. A run with no adaptation leaves nothing to judge."""
    ran = sample.scores.tracker
    if not in_order or ran.get("method") not in METHODS[1:]:
        ran = {}
    asked = {key: value for key in vars(Setting()) if (value := getattr(request, key))}
    return Setting(**{**ran, **asked})
