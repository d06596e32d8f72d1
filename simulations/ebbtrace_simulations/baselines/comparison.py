"""Our model beside the usual ones and a researcher's own, on the same splits of a log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, Unpack, cast

import numpy as np

from ebbtrace.analysis.next_lesson import Lessons, LessonScores, lessons_of
from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import EngineName, ReadOptions, SplitBy
from ebbtrace.engine.choice import engine_name, on_engine
from ebbtrace.errors import InputError
from ebbtrace.lessons.cuts import lesson_starts
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model.model import Model
from ebbtrace.progress import logger, track
from ebbtrace.showing import Rows, ShownAsTable
from ebbtrace.training.fitting import usable_device
from ebbtrace.training.metrics import score, score_folds
from ebbtrace_simulations.baselines.contenders import BY_DEFAULT, CONTENDERS, READ_STUDY, Contender
from ebbtrace_simulations.baselines.own_model import OwnModel, train_own
from ebbtrace_simulations.baselines.significance import bootstrap, delong, holm
from ebbtrace_simulations.cohorts.partitions import Fold, folds_of

_OURS = "ode"
Models = str | OwnModel | Sequence[str | OwnModel]


class Comparison(ShownAsTable, dict[str, Any]):
    """The dict that `compare` gives, which shows as a table of the models' scores."""

    def _table(self) -> Rows:
        figures = ("auc", "log_loss", "brier", "ece", "answers")
        rows = ((name, *map(row.get, figures)) for name, row in self["models"].items())
        return [("model", *figures), *rows]


@on_engine
def compare(
    log: LogSource,
    *,
    models: Models | None = None,
    split: SplitBy | None = None,
    folds: int | None = None,
    device: str = "cpu",
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Train `models` on the same answers, and score them on the held-out ones.

    A model is a name, or an object with `fit(log)` and `predict(log)` over DataFrames. The
    default is all of our names but `attention`, which is slow.
    `split` holds out answers by `learner`, `time` or `question`. Without it, the log's `split`
    column is followed, or else the split is by learner. `folds` asks for cross-validation.

    The result's `models` has each one's scores and `cpu_seconds`, over all folds, and `by_fold`.
    If `ode` is among them, `against_ode` has its lead over each of the others: see `against`. On a
    timed log `next_lesson` scores its `chance`, beside a regression's.
    """
    contenders = _chosen(models, on_copies=folds is not None)
    usable_device(device)
    answers = read_log(log, **reading)
    parts = folds_of(answers, seed, split, folds)
    rows = [np.flatnonzero(each.is_test & answers.is_answer) for each in parts]
    scored, of_fold = np.concatenate(rows), np.repeat(np.arange(len(rows)), [*map(len, rows)])
    correct, learner = answers.correct[scored], answers.learner[scored]
    taught = answers
    if split == "question":
        # A model that knew its learners again could carry their later answers into a forecast.
        aliases = (f"training learner {each:09}" for each in range(len(answers.learners)))
        taught = replace(answers, learners=tuple(aliases))

    fitted: list[Model] = []

    def run(name: str, fold: Fold) -> tuple[Floats, dict[str, Any]]:
        is_read = answers.is_answer | (name in READ_STUDY)
        trained = contenders[name](taught.select(fold.is_training & is_read), seed, device)
        if trained.model:
            fitted.append(trained.model)
        is_scored = fold.is_test & answers.is_answer
        # Where the split cuts through a learner, their training answers are history too.
        is_shown = np.isin(answers.learner, answers.learner[is_scored]) & is_read
        is_shown &= fold.is_training | fold.is_test
        chance = trained.chances(answers.select(is_shown))[is_scored[is_shown]]
        facts = {"cpu_seconds": trained.cpu_seconds, "chosen": trained.chosen}
        return chance, {**score(answers.correct[is_scored], chance), **facts}

    forecasts, results = {}, {}
    for name in contenders:
        runs = []
        for number, fold in enumerate(parts, 1):
            logger.info("Training %s%s", name, f", fold {number} of {folds}" if folds else "")
            runs.append(run(name, fold))
        chances, by_fold = zip(*runs, strict=True)
        forecasts[name] = np.concatenate(chances)
        results[name] = {
            **score_folds([answers.correct[own] for own in rows], chances),
            "cpu_seconds": sum(each["cpu_seconds"] for each in by_fold),
            "chosen": by_fold[-1]["chosen"],
            "by_fold": list(by_fold),
        }
    ours = forecasts.pop(_OURS, None)
    # A lesson's chance is for a concept, whichever of its questions are asked.
    has_lessons = ours is not None and split != "question" and lesson_starts(answers).any()
    training = answers.select(np.any([each.is_training for each in parts], axis=0))
    leads = {} if ours is None else against(ours, forecasts, correct, learner, of_fold, seed)
    found = {
        "models": results,
        "next_lesson": _next_lesson(answers, parts, fitted) if has_lessons else None,
        "against_ode": leads,
        "training": {"learners": len(training.learners), "answers": int(training.is_answer.sum())},
        "test": {"learners": len(np.unique(learner)), "answers": len(correct)},
        "split": split or ("learner" if answers.is_test is None else "column"),
        "folds": len(parts),
        "device": device,
        "engine": engine_name(device),
        "seed": seed,
    }
    return Comparison(found)


def _next_lesson(log: Log, folds: Sequence[Fold], models: Sequence[Model]) -> LessonScores | None:
    found = []
    for (is_training, is_test), model in zip(folds, models, strict=True):
        is_used = is_training | is_test
        if lessons := lessons_of(model, log.select(is_used), is_test[is_used]):
            found.append(lessons)
    return Lessons._make(map(np.concatenate, zip(*found, strict=True))).scores() if found else None


def against(
    ours: Floats,
    others: Mapping[str, Floats],
    correct: Floats,
    learner: Integers,
    fold: Integers,
    seed: int,
) -> dict[str, dict[str, dict[str, float] | None]]:
    """Test ours less each other model, by `delong_auc`, `bootstrap_auc`, `bootstrap_log_loss`.

    Each has `difference`, `low`, `high`, `p`, and `p_holm`, which allows for the number of models.
    It is None where the answers are too few for the test.
    """
    result: dict[str, dict[str, dict[str, float] | None]] = {}
    families: dict[str, list[dict[str, float]]] = {}
    for name in track(others, "Resampling learners", len(others)):
        resampled = bootstrap(correct, ours, others[name], learner, seed, fold=fold)
        tests = {
            "delong_auc": delong(correct, ours, others[name], fold),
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


def _chosen(models: Models | None, on_copies: bool) -> dict[str, Contender]:
    if models is None:
        models = BY_DEFAULT
    is_one = isinstance(models, str | OwnModel | Mapping) or not isinstance(models, Iterable)
    chosen: dict[str, Contender] = {}
    for model in [models] if is_one else list(cast(Sequence[object], models)) or [""]:
        if isinstance(model, str):
            for name in (each.strip().lower() for each in model.split(",")):
                if name not in CONTENDERS:
                    raise InputError(
                        f"There is no model {name!r}. Give --models some of {','.join(CONTENDERS)}."
                    )
                chosen[name] = CONTENDERS[name]
        elif isinstance(model, type):
            raise InputError(f"{model.__name__} is a class. Pass an object: {model.__name__}().")
        elif isinstance(model, OwnModel):
            kind = type(model).__name__
            names = (f"{kind} {number}" if number > 1 else kind for number in count(1))
            name = next(each for each in names if each not in (*chosen, *CONTENDERS))
            chosen[name] = partial(train_own, name, model, on_a_copy=on_copies)
        else:
            raise InputError(
                f"A {type(model).__name__} is no model to compare. Give a name, or an object with "
                "the methods fit(log) and predict(log)."
            )
    return chosen
