"""What a teacher is shown week by week, against a generated class's marks and its truth.

A pair is a pupil and a topic whose quiz they sat. Its truth is their chance at that quiz.
"""

from typing import Any

import numpy as np
import pandas as pd

import ebbtrace
from ebbtrace.progress import track
from ebbtrace.training.metrics import log_losses
from ebbtrace_simulations.baselines.random_effects import fit_random_effects
from ebbtrace_simulations.bench.shown import fit_and_show, without_notices

_FINE, _WEAK = 0.6, 0.3
"""A pair whose truth is over the first should not be stuck, and one under the second should."""


def bench_classes(classes: int, learners: int, weeks: int, seed: int) -> dict[str, Any]:
    """Refit each class every week. Each figure pools the classes, and `by_week` has every week."""
    seeds = track(range(seed, seed + classes), "Following classes", classes)
    followed = [_follow(learners, weeks, each) for each in seeds]
    pairs, answers = (
        pd.concat(tables, ignore_index=True) for tables in zip(*followed, strict=True)
    )

    def over(first: int, last: int) -> dict[str, float | None]:
        own_pairs, own_answers = (t[t["week"].between(first, last)] for t in (pairs, answers))
        return judge_chances(own_pairs) | _judge_forecasts(own_answers)

    by_week = [over(week, week) for week in range(1, weeks + 1)]
    return {"first_week": by_week[0], "later_weeks": over(2, weeks), "by_week": by_week}


@without_notices()
def _follow(learners: int, weeks: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give a row for each pair in each week, and one for each answer with its forecasts."""
    cohort = ebbtrace.generate_cohort(learners, weeks, seed=seed, schedule="weekly")
    log = cohort.log.astype({"learner": str, "concept": str})
    answers = log.assign(week=cohort.log["concept"].cat.codes + 1, truth=cohort.lesson_chance)
    pairs: list[pd.DataFrame] = []
    for week in range(1, weeks + 1):
        so_far = answers["week"] <= week
        model, shown = fit_and_show(log[so_far])
        own = answers[so_far].groupby(["learner", "concept"])[["correct", "truth"]].mean()
        own = own.join(shown[["chance", "low", "high", "stuck"]])
        rival = fit_random_effects(log[so_far])
        own["random_effects"] = [rival.chance(*pair) for pair in own.index]
        own["last_week"] = pairs[-1]["chance"] if pairs else np.nan
        pairs.append(own.assign(seed=seed, week=week))
        if week < weeks:
            is_next = answers["week"] == week + 1
            answers.loc[is_next, "forecast"] = ebbtrace.predict(model, log[so_far | is_next])["p"]
            answers.loc[is_next, "earlier_share"] = log.loc[so_far, "correct"].mean()
    return pd.concat(pairs).reset_index(), answers.assign(seed=seed)


def judge_chances(pairs: pd.DataFrame) -> dict[str, float | None]:
    """Measure the chances of pairs, whose `correct` is their marks."""
    columns = ["chance", "correct", "last_week"]
    topics = pairs.groupby(["seed", "week", "concept"])[columns].mean()
    gaps = (topics["chance"] - topics["correct"]).abs()
    moves = (topics["chance"] - topics["last_week"]).abs().dropna()
    truth, stuck = pairs["truth"], pairs["stuck"]
    errors = pairs[["chance", "random_effects", "correct"]].sub(truth, axis="index") ** 2
    overall, by_class = errors.mean() ** 0.5, errors.groupby(pairs["seed"]).mean() ** 0.5
    return {
        "largest_gap_from_marks": float(gaps.max()),
        "mean_gap_from_marks": float(gaps.mean()),
        "error_ratio": float(overall["chance"] / overall["correct"]),
        "worst_class_error_ratio": float((by_class["chance"] / by_class["correct"]).max()),
        "random_effects_error_ratio": float(overall["random_effects"] / overall["correct"]),
        "interval_holds": float(truth.between(pairs["low"], pairs["high"]).mean()),
        "largest_idle_move": float(moves.max()) if len(moves) else None,
        "pairs": len(pairs),
        "stuck_pairs": int(stuck.sum()),
        "share_of_stuck_that_are_fine": _share(truth[stuck] > _FINE),
        "weak_pairs": int((truth < _WEAK).sum()),
        "share_of_weak_that_are_stuck": _share(stuck[truth < _WEAK]),
    }


def _judge_forecasts(answers: pd.DataFrame) -> dict[str, float | None]:
    """Score the forecasts of quizzes that were new to the model. The first week has none.

    `predict` also goes by the pupil's earlier rows of the same quiz, which its two rivals do not.
    """
    correct = answers["correct"].to_numpy(float)
    ours = pd.Series(log_losses(correct, answers["forecast"].to_numpy()), answers.index)
    losses = {
        "new_quiz_log_loss": ours.mean(),
        "worst_quiz_log_loss": ours.groupby([answers["seed"], answers["week"]]).mean().max(),
        "earlier_share_log_loss": log_losses(correct, answers["earlier_share"].to_numpy()).mean(),
        "coin_log_loss": np.log(2),
    }
    is_first = (answers["week"] == 1).all()
    return {name: None if is_first else float(loss) for name, loss in losses.items()}


def _share(flags: "pd.Series[bool]") -> float | None:
    return float(flags.mean()) if len(flags) else None
