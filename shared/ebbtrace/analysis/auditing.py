"""Whether a log can support forgetting rates and transfer, and what its rates would really show."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from ebbtrace.analysis.bkt import fit_bkt
from ebbtrace.arrays import Floats
from ebbtrace.choices import Clock, EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import encode, gaps, has_rests
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.logs.log import Log, refuse_only_study
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model import dynamics
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.training.controls import judge, shuffle_within_learners
from ebbtrace.training.fitting import curriculum_for, fit_log

_BLOCK = 3
_FEW_CONCEPTS = 8


@on_engine
@keeping_cores()
def audit(
    log: LogSource,
    *,
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Report the verdict of `fit`'s tests, the log's schedule and the paper's controls."""
    answers = read_log(log, **reading)
    refuse_only_study(answers)
    model = Model.untrained(curriculum_for(answers), choose_architecture(has_rests(answers)), seed)
    logger.info("Testing forgetting and transfer on held-out learners")
    histories = encode(answers, model.curriculum, model.architecture.clock)
    verdict, schedule = judge(model, histories, seed).model_dump(), _schedule(answers)
    if answers.time is not None and not schedule["rests"]:
        verdict["forgetting"]["reasons"].append("No learner rests a day or more between answers.")
    if not schedule["isolated_blocks"]:
        verdict["transfer"]["reasons"].append(
            f"No learner practises one concept {_BLOCK} times in a row and then turns to another."
        )
    logger.info("Running the four controls")
    return {**verdict, "schedule": schedule, "controls": paper_controls(answers, seed)}


def _schedule(log: Log) -> dict[str, Any]:
    gap = gaps(log, "days")
    continues = np.diff(log.learner, prepend=-1) == 0
    starts = np.flatnonzero(~continues | (np.diff(log.concept_set, prepend=-1) != 0))
    single = np.array([len(concepts) == 1 for concepts in log.concept_sets])[log.concept_set]
    blocks = (np.diff(starts) >= _BLOCK) & single[starts[:-1]] & continues[starts[1:]]
    practice = np.ones(1) if log.intensity is None else log.intensity[log.intensity > 0]
    return {
        "rests": int((gap >= 1).sum()),
        "share_of_gaps_over_an_hour": float((gap > 1 / 24).sum() / max(continues.sum(), 1)),
        "isolated_blocks": int(blocks.sum()),
        "varied_intensity": bool(practice.max(initial=0) >= 2 * practice.min(initial=np.inf)),
    }


def paper_controls(log: Log, seed: int) -> dict[str, Any]:
    """Run the first paper's controls, which ask if its decay rates merely follow difficulty."""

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
    # BKT has no values for a concept that was only studied.
    answered = difficulty[np.isin(log.concepts, bkt.concepts)]
    timed = rates(log, "log-hours") if has_rests(log) else None
    controls = {
        "rates_and_difficulty": _correlation(untimed, difficulty),
        "shuffled_rates_and_difficulty": _correlation(rates(shuffled, "answers"), difficulty),
        "bkt_slip_and_difficulty": _correlation(bkt.slip, answered),
        "bkt_guess_and_difficulty": _correlation(bkt.guess, answered),
        "real_time_rates_and_slope": None if timed is None else _correlation(timed, slope),
        "time_removed_rates_and_slope": None if timed is None else _correlation(untimed, slope),
    }
    if len(log.concepts) < _FEW_CONCEPTS:
        return {**controls, "artefact": None, "reading": "Over so few concepts these are noise."}
    following = (controls["rates_and_difficulty"], controls["shuffled_rates_and_difficulty"])
    # Chance alone gives a correlation above this one time in twenty.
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
