"""Our model beside the usual ones, on one split of a log."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from ebbtrace.analysis.next_lesson import next_lesson
from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import engine_name, on_engine
from ebbtrace.errors import InputError
from ebbtrace.lessons.cuts import lesson_starts
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.progress import logger, track
from ebbtrace.training.fitting import fit, usable_device
from ebbtrace.training.metrics import score
from ebbtrace_simulations.baselines.contenders import CONTENDERS, READ_STUDY
from ebbtrace_simulations.baselines.significance import bootstrap, delong, holm
from ebbtrace_simulations.cohorts.partitions import held_out

_OURS = "ode"


@on_engine
def compare(
    log: LogSource,
    *,
    models: str | Sequence[str] | None = None,
    device: str = "cpu",
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Train `models`, or all of them, on the same answers, and score them on the held-out ones.

    The result's `models` has each one's scores and `cpu_seconds`. If `ode` is among them,
    `against_ode` has its lead over each of the others: see `against`. On a timed log
    `next_lesson` scores its `chance`, beside a regression's.
    """
    names = _chosen(models)
    usable_device(device)
    answers = read_log(log, **reading)
    is_test = held_out(answers, seed)
    training = answers.select(~is_test)
    # Where the split cuts through a learner, their training answers are their history.
    is_scored = is_test & answers.is_answer
    has_test = np.isin(answers.learner, answers.learner[is_scored])
    tested, correct = answers.select(has_test), answers.correct[is_scored]
    whole = training, tested, is_scored[has_test]
    answered = training.answered(), tested.answered(), is_scored[has_test & answers.is_answer]

    forecasts, results = {}, {}
    for name in names:
        logger.info("Training %s", name)
        to_train, to_test, scored = whole if name in READ_STUDY else answered
        trained = CONTENDERS[name](to_train, seed, device)
        forecasts[name] = trained.chances(to_test)[scored]
        results[name] = {
            **score(correct, forecasts[name]),
            "cpu_seconds": trained.cpu_seconds,
            "chosen": trained.chosen,
        }
    ours, learner = forecasts.pop(_OURS, None), answers.learner[is_scored]
    lesson = None
    if ours is not None and lesson_starts(answers).any():
        # By `fit` itself, since the chance that people are shown also follows its verdict.
        lesson = next_lesson(fit(training, seed=seed, device=device), answers, is_test)
    return {
        "models": results,
        "next_lesson": lesson,
        "against_ode": {} if ours is None else against(ours, forecasts, correct, learner, seed),
        "training": {"learners": len(training.learners), "answers": int(training.is_answer.sum())},
        "test": {"learners": len(tested.learners), "answers": len(correct)},
        "device": device,
        "engine": engine_name(device),
        "seed": seed,
    }


def against(
    ours: Floats, others: Mapping[str, Floats], correct: Floats, learner: Integers, seed: int
) -> dict[str, dict[str, dict[str, float] | None]]:
    """Test ours less each other model, by `delong_auc`, `bootstrap_auc`, `bootstrap_log_loss`.

    Each has `difference`, `low`, `high`, `p`, and `p_holm`, which allows for the number of models.
    It is None where the answers are too few for the test.
    """
    result: dict[str, dict[str, dict[str, float] | None]] = {}
    families: dict[str, list[dict[str, float]]] = {}
    for name in track(others, "Resampling learners", len(others)):
        resampled = bootstrap(correct, ours, others[name], learner, seed)
        tests = {
            "delong_auc": delong(correct, ours, others[name]),
            **{f"bootstrap_{figure}": found for figure, found in resampled.items()},
        }
        result[name] = dict.fromkeys(tests)
        for test, found in tests.items():
            if found is not None:
                result[name][test] = entry = found._asdict()
                families.setdefault(test, []).append(entry)
    for family in families.values():
        for entry, adjusted in zip(family, holm([entry["p"] for entry in family]), strict=True):
            entry["p_holm"] = adjusted
    return result


def _chosen(models: str | Sequence[str] | None) -> list[str]:
    if models is None:
        return list(CONTENDERS)
    listed = models if isinstance(models, str) else ",".join(models)
    names = list(dict.fromkeys(name.strip().lower() for name in listed.split(",")))
    if unknown := [name for name in names if name not in CONTENDERS]:
        raise InputError(
            f"There is no model {unknown[0]!r}. Give --models some of {','.join(CONTENDERS)}."
        )
    return names
