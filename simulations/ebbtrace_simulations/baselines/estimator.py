"""Our model as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ebbtrace.analysis.prediction import predict
from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import Clock, EngineName, Preset, ReadOptions, SchemeName
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import read_log
from ebbtrace.training.fitting import fit


class KnowledgeTracer(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`ebbtrace.fit` and `ebbtrace.predict` for scikit-learn. The settings are those of `fit`.

    `X` is a log as a DataFrame. It keeps its `correct` column, since each answer is forecast from
    the learner's earlier ones in `X`. The fitted `Model` is `model_`.
    """

    def __init__(
        self,
        *,
        curriculum: TableSource | None = None,
        preset: Preset = "default",
        scheme: SchemeName | None = None,
        clock: Clock | None = None,
        bound: float | None = None,
        epochs: int | None = None,
        seed: int = 0,
        device: str = "cpu",
        engine: EngineName | None = None,
        columns: Mapping[str, str] | None = None,
        reading: ReadOptions | None = None,
    ) -> None:
        self.curriculum = curriculum
        self.preset = preset
        self.scheme = scheme
        self.clock = clock
        self.bound = bound
        self.epochs = epochs
        self.seed = seed
        self.device = device
        self.engine = engine
        self.columns = columns
        self.reading = reading

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Train on every row of `X`. `y` is only for scikit-learn's scorers."""
        settings = self.get_params(deep=False)
        del settings["columns"], settings["reading"]
        self.model_ = fit(self._read(X), **settings)
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """Give each row's chances of being wrong and right [rows, 2]."""
        check_is_fitted(self)
        chance = predict(self.model_, self._read(X), engine=self.engine)["p"].to_numpy(np.float64)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: pd.DataFrame) -> Integers:
        """Give 1 for each row that is more likely right than wrong, and 0 for the others."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def _read(self, X: pd.DataFrame) -> Log:
        if not isinstance(X, pd.DataFrame):
            raise InputError(
                f"X is a log as a DataFrame, with its `correct` column, not a {type(X).__name__}."
            )
        reading = ReadOptions(**(self.reading or {}))
        # scikit-learn has chosen the rows, so a split column must not choose among them again.
        reading["columns"] = {**(reading.get("columns") or {}), **(self.columns or {}), "split": ""}
        log = read_log(X, **reading)
        if log.merged:
            raise InputError(
                f"scikit-learn needs one row for each answer, and {log.merged:,} rows of X repeat "
                "an answer for another concept. Join each answer's concepts with | on one row."
            )
        if not np.array_equal(np.sort(log.row[log.is_answer]), np.arange(len(X))):
            raise InputError(
                f"scikit-learn needs one answer in each row, and X has {log.is_answer.sum():,} in "
                f"{len(X):,} rows. Drop the empty, repeated and study rows first: "
                "`log = ebbtrace.read_log(X); X = X.iloc[log.row[log.is_answer]]`."
            )
        return log
