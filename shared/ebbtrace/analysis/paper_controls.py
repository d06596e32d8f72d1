"""The first paper's controls: whether fitted decay rates merely follow difficulty."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from ebbtrace.analysis.bkt import fit_bkt
from ebbtrace.arrays import Floats
from ebbtrace.choices import Clock
from ebbtrace.engine.encoding import has_rests
from ebbtrace.logs.log import Log
from ebbtrace.model import dynamics
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.training.controls import shuffle_within_learners
from ebbtrace.training.fitting import curriculum_for, fit_log

_FEW_CONCEPTS = 8


def paper_controls(log: Log, seed: int) -> dict[str, Any]:
    """Spearman correlations, over concepts, for the decay rates of the `paper` preset."""

    def rates(of: Log, clock: Clock) -> Floats:
        architecture = choose_architecture(True, "paper", clock=clock)
        model = fit_log(of, curriculum_for(log), architecture, seed)
        return np.asarray(dynamics.positive(model.parameters, "forgetting").numpy())

    order = shuffle_within_learners(log.learner, np.random.default_rng(seed))
    shuffled = replace(
        log, concept_set=log.concept_set[order], item=log.item[order], correct=log.correct[order]
    )
    difficulty, slope = _observed(log)
    bkt, untimed = fit_bkt(log), rates(log, "answers")
    timed = rates(log, "log-hours") if has_rests(log) else None
    controls = {
        "rates_and_difficulty": _correlation(untimed, difficulty),
        "shuffled_rates_and_difficulty": _correlation(rates(shuffled, "answers"), difficulty),
        "bkt_slip_and_difficulty": _correlation(bkt.slip, difficulty),
        "bkt_guess_and_difficulty": _correlation(bkt.guess, difficulty),
        "real_time_rates_and_slope": None if timed is None else _correlation(timed, slope),
        "time_removed_rates_and_slope": None if timed is None else _correlation(untimed, slope),
    }
    if len(log.concepts) < _FEW_CONCEPTS:
        return {**controls, "artefact": None, "reading": "Over so few concepts these are noise."}
    following = (controls["rates_and_difficulty"], controls["shuffled_rates_and_difficulty"])
    # What chance alone exceeds one time in twenty.
    notable = 1.645 / np.sqrt(len(log.concepts) - 1)
    artefact = all((correlation or 0) >= notable for correlation in following)
    reading = (
        "The paper preset's rates follow difficulty, and still do when the answers are shuffled. "
        "Those rates are an artefact of difficulty."
        if artefact
        else "The paper preset's rates do not follow difficulty in both real and shuffled order."
    )
    return {**controls, "artefact": artefact, "reading": reading}


def _observed(log: Log) -> tuple[Floats, Floats]:
    """Each concept's error rate, and how fast its scores fall with log hours since it was met."""
    sets = pd.Series(log.concept_sets).explode().astype(int).rename("concept")
    time = 0.0 if log.time is None else log.time
    answers = pd.DataFrame(
        {"learner": log.learner, "y": log.correct, "time": time, "set": log.concept_set}
    )
    answers = answers.join(sets, on="set").reset_index(drop=True)
    answers["x"] = np.log1p(answers.groupby(["learner", "concept"])["time"].diff() / 3600)
    repeats = answers.dropna().assign(xy=lambda t: t.x * t.y, xx=lambda t: t.x * t.x)
    means = repeats.groupby("concept").mean().reindex(range(len(log.concepts)))
    slope = (means.x * means.y - means.xy) / (means.xx - means.x**2)
    return 1 - answers.groupby("concept")["y"].mean().to_numpy(), slope.to_numpy()


def _correlation(first: Floats, second: Floats) -> float | None:
    known = np.isfinite(first) & np.isfinite(second)
    if known.sum() < 3 or not (np.ptp(first[known]) and np.ptp(second[known])):
        return None
    return float(spearmanr(first[known], second[known]).statistic)
