"""A researcher's own model as a contender. It reads DataFrames, and its forecasts are checked."""

import copy
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from ebbtrace.arrays import Floats, Integers
from ebbtrace.errors import InputError
from ebbtrace.logs.log import Log
from ebbtrace_simulations.baselines.contenders import Trained, timed
from ebbtrace_simulations.baselines.peeking import what_it_peeks_at


@runtime_checkable
class OwnModel(Protocol):
    def fit(self, log: pd.DataFrame, /) -> object: ...

    def predict(self, log: pd.DataFrame, /) -> Any:
        """Give each row's chance of being right, from the rows above it."""


def train_own(
    name: str, model: OwnModel, log: Log, seed: int, device: str, *, on_a_copy: bool
) -> Trained:
    if on_a_copy:
        try:
            model = copy.deepcopy(model)
        except (TypeError, RuntimeError) as error:
            raise InputError(
                f"Each fold trains a copy of {name}, which cannot be copied: {error}. "
                "Create that part of it in `fit`."
            ) from error
    training = _as_table(log)[0]
    seconds = timed(lambda: model.fit(training))[1]
    forecast = partial(_forecast, name, model)

    def chances(log: Log) -> Floats:
        table, order = _as_table(log)
        given = forecast(table)
        if what := what_it_peeks_at(forecast, table, given, seed):
            raise InputError(
                f"{name} peeks: its forecast of an answer depends on {what}. Let `predict` use "
                "`correct` only from the rows above, as `groupby('learner')['correct'].shift()` "
                "does, and return forecasts in the rows' order. Work out overall means in `fit`."
            )
        return given[np.argsort(order)]

    return Trained(chances, seconds, {})


def _as_table(log: Log) -> tuple[pd.DataFrame, Integers]:
    """Give the log in its standard columns, and each row's place in the log.

    The rows are in order of time, so that a model which reads them from the top never meets
    another learner's future.
    """

    def named(names: tuple[str, ...], codes: Integers | None) -> Any:
        if codes is None or not names:
            return None
        return pd.array(names, dtype="str").take(codes, allow_fill=True)

    sets = tuple("|".join(log.concepts[each] for each in own) for own in log.concept_sets)
    columns = {
        "learner": named(log.learners, log.learner),
        "concept": named(sets, log.concept_set),
        "item": named(log.items, log.item),
        "correct": log.correct,
        "time": None if log.time is None else pd.to_datetime(log.time, unit="s"),
        "order": np.arange(len(log)) - np.searchsorted(log.learner, log.learner),
        "intensity": log.intensity,
        "school": named(log.schools, log.school),
        "class": named(log.classes, log.class_),
    }
    table = pd.DataFrame({role: column for role, column in columns.items() if column is not None})
    order = np.arange(len(log)) if log.time is None else np.argsort(log.time, kind="stable")
    return table.take(order).reset_index(drop=True), order


def _forecast(name: str, model: Any, table: pd.DataFrame) -> Floats:
    # A scikit-learn classifier's `predict` gives labels.
    is_classifier = hasattr(model, "predict_proba")
    given = model.predict_proba(table.copy()) if is_classifier else model.predict(table.copy())
    if isinstance(given, pd.DataFrame) and "p" in given:
        given = given["p"]
    if isinstance(given, pd.Series) and given.index.sort_values().equals(table.index):
        given = given.sort_index()
    wanted = f"Return one chance from 0 to 1 for each of the log's {len(table):,} rows."
    try:
        chance = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}'s forecasts are not numbers. {wanted}") from error
    if is_classifier and chance.shape == (len(table), 2):
        chance = chance[:, 1]
    if chance.shape != (len(table),):
        what = "None" if given is None else f"forecasts of shape {chance.shape}"
        raise InputError(f"{name} returned {what}. {wanted}")
    if len(bad := np.flatnonzero(~((chance >= 0) & (chance <= 1)))):
        raise InputError(
            f"{name} forecast {chance[bad[0]]:g} for row {bad[0]}. {wanted} "
            "A first answer, and a question that `fit` never saw, need one too."
        )
    return chance
