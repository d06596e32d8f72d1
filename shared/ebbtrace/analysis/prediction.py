"""Forecasting a log's answers with a model, and scoring the forecasts."""

from typing import Unpack

import numpy as np
import pandas as pd

from ebbtrace.analysis.next_lesson import LessonScores, next_lesson
from ebbtrace.arrays import Floats
from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import encode
from ebbtrace.lessons.chances import Chances
from ebbtrace.logs.log import Log, refuse_only_study
from ebbtrace.logs.matching import spelt_as, warn_of_unknown_items
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.logs.split import rows_to_score
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.training.metrics import Scores, score
from ebbtrace.training.objective import forecast


class Evaluation(Scores):
    next_lesson: LessonScores | None
    """How well the `chance` that people are shown holds. None if no learner has two lessons."""


@on_engine
def predict(
    model: ModelSource,
    log: LogSource,
    *,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Forecast each answer from the learner's earlier ones.

    Gives `learner`, `item`, `correct`, `p` and `row` for every answer, in the log's own order.
    Study rows shape the forecasts, but get none of their own. Forecasts for a DataFrame have its
    index, and those for several files have a `file` too.
    """
    answers, chance = _read_and_forecast(model, log, reading)
    table = pd.DataFrame(
        {
            "learner": pd.Categorical.from_codes(answers.learner, pd.Index(answers.learners)),
            "item": pd.Categorical.from_codes(answers.item, pd.Index(answers.items, dtype="str")),
            "correct": answers.correct,
            "p": chance,
            "row": answers.row,
        }
    )
    keys = ["row"]
    if answers.file is not None:
        table["file"] = pd.Categorical.from_codes(answers.file, pd.Index(answers.files))
        keys.insert(0, "file")
    table = table[answers.is_answer].sort_values(keys, kind="stable", ignore_index=True)
    if isinstance(log, pd.DataFrame):
        return table.set_axis(log.index.take(table["row"].to_numpy()))
    return table


@on_engine
def evaluate(
    model: ModelSource,
    log: LogSource,
    *,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Score a model's forecasts of each next answer and, on a timed log, of each next lesson.

    With a `split` column it scores the rows marked `test`, and the earlier rows are their history.
    """
    model = load_model(model)
    answers, chance = _read_and_forecast(model, log, reading)
    refuse_only_study(answers)
    is_test = rows_to_score(answers)
    rows = slice(None) if is_test is None else is_test
    lesson = next_lesson(model, answers, is_test)
    return {**score(answers.correct[rows], chance[rows]), "next_lesson": lesson}


def chances(model: Model, log: Log) -> Floats:
    """The forecast for each row. Concepts and items new to the model count as typical ones."""
    grown = model.including(log.concepts)
    histories = encode(log, grown.curriculum, grown.architecture.clock)
    found = np.asarray(forecast(grown, histories).numpy())
    if model.readout is None or (histories.item.all() and model.moved_items().all()):
        return found
    return Chances.of(model, log.concepts).tempered(log, found)


def _read_and_forecast(
    source: ModelSource, log: LogSource, reading: ReadOptions
) -> tuple[Log, Floats]:
    model = load_model(source)
    answers = spelt_as(read_log(log, **reading), model.curriculum)
    warn_of_unknown_items(answers, model.curriculum)
    if unknown := sorted(set(answers.concepts) - set(model.curriculum.concepts)):
        logger.warning(
            "The model does not know %d of the log's %d concepts, such as %r. "
            "They count as typical ones; `ebbtrace tune` learns them.",
            *(len(unknown), len(answers.concepts), unknown[0]),
        )
    if answers.time is None and model.architecture.clock != "answers":
        logger.warning("The model forgets with time, but this log has none: no rest is applied.")
    return answers, chances(model, answers)
