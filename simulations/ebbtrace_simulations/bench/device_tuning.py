"""Whether personal tuning helps: tune on each learner's first half, and score the second."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from ebbtrace.errors import InputError
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.split import without_split
from ebbtrace.model.model import Model
from ebbtrace.progress import track
from ebbtrace.storage.drafts import scratch_folder
from ebbtrace.training.fitting import fit
from ebbtrace.training.metrics import log_loss_gain, log_losses
from ebbtrace_client.device.export import write_bundle
from ebbtrace_client.device.runtime.ebbtrace_device import STUDY, Answer, Bundle, Learner
from ebbtrace_simulations.bench.device_learners import invented_learner
from ebbtrace_simulations.cohorts.generator import Cohort, generate_cohort

_SPEEDS = ("forgetting", "learning")
_ENOUGH_LEARNERS = 10
_STRETCH = 200
"""With fewer learners than enough, the interval treats runs of this many answers as independent."""
_SPREAD = 0.6
"""The standard deviation of the logarithms of the generated learners' speeds."""


def bench_generated(learners: int, answers: int, seed: int) -> dict[str, Any]:
    cohort = generate_cohort(seed=seed, kind="plain")
    bundle = bundle_of(fit(cohort.log, seed=seed))
    return recovery(bundle, cohort, learners, answers, seed)


def recovery(
    bundle: Bundle, cohort: Cohort, learners: int, answers: int, seed: int
) -> dict[str, Any]:
    """Score tuning on generated learners, and rank-correlate their true and tuned speeds."""
    rng = np.random.default_rng(seed)
    truth = np.exp(rng.normal(0, _SPREAD, (learners, len(_SPEEDS))))
    histories = [invented_learner(cohort, answers, rng, *speeds) for speeds in truth]
    result, personal = second_halves(bundle, histories)
    for name, true in zip(_SPEEDS, truth.T, strict=True):
        found = [values[name] for values in personal]
        result[f"{name}_spearman"] = float(spearmanr(true, found)[0]) if np.ptp(found) else None
    return result


def bench_log(log: Log, model: Model | None, validation: bool, seed: int) -> dict[str, Any]:
    """Score tuning under `model`, such as another course's, or one fitted to other learners."""
    if model and len(log.learners) < _ENOUGH_LEARNERS:
        # There are no learners to spare, so settings are chosen on the histories' first halves.
        histories = [h[: len(h) // 2] if validation else h for h in histories_of(log)]
    else:
        training, checking, testing = split_learners(without_split(log), seed)
        histories = histories_of(checking if validation else testing)
        model = model or fit(training, seed=seed)
    return second_halves(bundle_of(model), histories)[0]


def split_learners(log: Log, seed: int) -> tuple[Log, Log, Log]:
    """Split learners: three fifths fit the shared model, one chooses settings, one is reported."""
    if len(log.learners) < _ENOUGH_LEARNERS:
        raise InputError(f"With under {_ENOUGH_LEARNERS} learners, this needs --model.")
    fifth = np.random.default_rng(seed).permutation(len(log.learners))[log.learner] % 5
    return log.select(fifth < 3), log.select(fifth == 3), log.select(fifth == 4)


def bundle_of(model: Model) -> Bundle:
    with scratch_folder(Path(gettempdir(), "bundle")) as folder:
        # This bundle goes to nobody, so a log too small for `export` can be measured too.
        write_bundle(model.with_only({*model.common_items, *model.curriculum.stated.items}), folder)
        return Bundle(folder)


def histories_of(log: Log) -> list[list[Answer]]:
    histories: list[list[Answer]] = [[] for _ in log.learners]
    for row, (learner, is_answer) in enumerate(zip(log.learner, log.is_answer, strict=True)):
        answer = Answer(
            item=None if log.item[row] == NO_ITEM else log.items[log.item[row]],
            concepts=tuple(log.concepts[c] for c in log.concept_sets[log.concept_set[row]]),
            correct=log.correct[row] if is_answer else STUDY,
            time=None if log.time is None else log.time[row],
            intensity=1 if log.intensity is None else log.intensity[row],
        )
        histories[learner].append(answer)
    return histories


def second_halves(
    bundle: Bundle, histories: Sequence[list[Answer]]
) -> tuple[dict[str, Any], list[dict[str, float]]]:
    """Score second halves with and without tuning, and return each learner's tuned values too."""
    rows: list[tuple[float, ...]] = []
    tunings = []
    for number, history in enumerate(track(histories, "Tuning learners", len(histories))):
        earlier, later = history[: len(history) // 2], history[len(history) // 2 :]
        shared = Learner(bundle)
        for answer in earlier:
            shared.record(*answer)
        own = Learner.from_bytes(bundle, shared.to_bytes())
        tunings.append(own.tune())
        for answer in later:
            chances = [_forecast_and_record(learner, answer) for learner in (shared, own)]
            if answer.correct != STUDY:
                rows.append((number, float(answer.correct), *chances))
    if not rows:
        raise InputError("The learners' second halves are all study rows. Use a larger log.")
    learner, correct, before, after = np.array(rows).T
    if len(histories) < _ENOUGH_LEARNERS:
        learner = np.arange(len(correct)) // _STRETCH
    gain = log_loss_gain(correct, before, after, learner.astype(int))
    return {
        "learners": len(histories),
        "tuned_learners": sum(tuning["outcome"] == "tuned" for tuning in tunings),
        "scored_answers": len(correct),
        "shared_log_loss": float(log_losses(correct, before).mean()),
        "tuned_log_loss": float(log_losses(correct, after).mean()),
        "gain": gain._asdict(),
    }, [tuning["personal"] for tuning in tunings]


def _forecast_and_record(learner: Learner, answer: Answer) -> float:
    chance = learner.predict(answer.item, answer.concepts, answer.time, answer.intensity)
    learner.record(*answer)
    return chance
