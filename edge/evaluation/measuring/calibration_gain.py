"""What a calibration would add to a model that has none."""

from dataclasses import replace

import numpy as np

from edge.evaluation.measuring.metrics import Decisions
from edge.evaluation.measuring.replay import replay
from edge.evaluation.measuring.splits import stratified_share
from edge.evaluation.measuring.statistics import Comparison
from edge.evaluation.measuring.study import Study, decisions_of
from edge.evaluation.measuring.trials import fit_calibration, make_trials, present_rows

MIN_UNITS = 20  # with fewer, no calibration that is fitted to half of them is worth having


def calibration_gain(study: Study) -> Comparison | None:
    """Each half of the rows is replayed as it is, and with a calibration fitted to the others."""
    sample, plan = study.sample, replace(study.plan, splitting=None)
    if sample.calibration or plan.calibration != "none" or sample.is_biased:
        return None
    present = present_rows(sample, plan)
    if len(np.unique(sample.units[present[sample.of_known_classes[present]]])) < MIN_UNITS:
        return None
    units, first = np.unique(sample.units[present], return_index=True)
    half = stratified_share(sample.labels[present[first]], 0.5, np.random.default_rng(plan.seed))
    calibrated: list[Decisions] = []
    plain: list[Decisions] = []
    for tested, fitted in ((units[half], units[~half]), (units[~half], units[half])):
        calibration = fit_calibration(sample, tested)
        for whole in make_trials(sample, plan):
            kept = ~np.isin(sample.units[whole.watched], fitted)
            trial = replace(whole, watched=whole.watched[kept], scored=whole.scored[kept])
            for parts, used in ((calibrated, calibration), (plain, None)):
                answers = replay(sample, trial.watched, plan.setting, used)
                parts.append(decisions_of(sample, trial, answers))
    return Decisions.joined(calibrated).against(Decisions.joined(plain))
