"""One log, divided in one way, and each way of training's scores, for simulations and sweeps."""

from collections.abc import Callable, Iterable
from typing import Any

from ebbtrace.arrays import Floats
from ebbtrace.federation.terms import LEAST_SCHOOLS
from ebbtrace.model.model import Model
from ebbtrace.progress import part_of
from ebbtrace.training.metrics import Scores, score, score_folds
from ebbtrace_simulations.cohorts.partitions import assign_schools, folds_of
from ebbtrace_simulations.federation.averaging import AnyStrategy, refuse_waiting
from ebbtrace_simulations.federation.devices import new_like
from ebbtrace_simulations.federation.fold_run import FoldRun
from ebbtrace_simulations.federation.settings import Material, Settings
from ebbtrace_simulations.federation.trial import Trial

Rows = dict[str, dict[str, Any]]
"""The scores of one or more ways of training, by name."""


class Experiment:
    """Making one checks the settings against the log. Scores are over all of its folds.

    `only_last` spares the work that only `score_rounds` needs.
    """

    def __init__(
        self, material: Material, settings: Settings, device: str = "cpu", only_last: bool = False
    ) -> None:
        answers, names, is_generated = material
        self.settings = settings
        schools, partition = settings.schools, settings.partition
        if is_generated and partition in (None, "school"):
            schools = None
        self.partition = partition or (
            "school" if answers.schools and schools is None else "random"
        )
        self.split = settings.split or ("learner" if answers.is_test is None else "column")
        folds = folds_of(answers, settings.seed, settings.split, settings.folds)
        self.school_of = assign_schools(answers, self.partition, schools, settings.seed)
        school = self.school_of[answers.learner]
        self.folds: list[FoldRun] = []
        for is_training, is_test in folds:
            is_used = is_training | is_test
            trial = Trial(answers.select(is_used), is_test[is_used], school[is_used])
            self.folds.append(FoldRun(trial, names, settings, device, only_last))
        self.last = self.folds[-1]
        """The last fold uses every row of the log, and by time it has trained on the most."""

    @property
    def can_be_private(self) -> bool:
        return all(fold.clients.quorum >= LEAST_SCHOOLS for fold in self.folds)

    def check(self, strategies: Iterable[AnyStrategy], devices: bool) -> None:
        """Find the mistakes that would otherwise wait for a training to begin."""
        for strategy in strategies:
            refuse_waiting(strategy, min(fold.clients.count for fold in self.folds))
        if devices:
            self.last.gateway()

    def score_alone(self) -> Rows:
        return {"alone": self._score(FoldRun.forecast_alone)}

    def score_private(self) -> Rows:
        spent = self.last.spent(self.last.terms(self.settings.budget()))
        rows = self._score_shared("private", lambda fold: fold.as_sent)
        return {name: scores | spent for name, scores in rows.items()}

    def score_devices(self) -> Rows:
        scores = self._score_model(lambda fold: fold.on_devices[0])
        new = self._score_model(lambda fold: new_like(fold.on_devices[0]))
        return {"devices": scores | self.last.on_devices[1] | {"new": new}}

    def score_strategy(self, name: str, strategy: AnyStrategy) -> Rows:
        return {name: self._score_model(lambda fold: fold.by_strategy(name, strategy))}

    def score_federated(self) -> Rows:
        return self._score_shared("federated", lambda fold: fold.by_round[-1])

    def score_central(self) -> Rows:
        return {"central": self._score_model(lambda fold: fold.central)}

    def score_rounds(self) -> list[Scores]:
        """Score the shared model after each round without noise."""
        by_fold = (map(fold.trial.forecast, fold.by_round) for fold in self.folds)
        return [self._together(chances) for chances in zip(*by_fold, strict=True)]

    def _score_shared(self, name: str, model_of: Callable[[FoldRun], Model]) -> Rows:
        rows = {name: self._score_model(model_of)}
        if self.settings.tuned:
            rows[f"{name}_tuned"] = self._score(lambda fold: fold.forecast_tuned(model_of(fold)))
        return rows

    def _score_model(self, model_of: Callable[[FoldRun], Model]) -> dict[str, Any]:
        return self._score(lambda fold: fold.trial.forecast(model_of(fold)))

    def _score(self, forecast: Callable[[FoldRun], Floats]) -> dict[str, Any]:
        chances = []
        for number, fold in enumerate(self.folds, 1):
            with part_of(f"fold {number} of {len(self.folds)}" if self.settings.folds else ""):
                chances.append(forecast(fold))
        scores: dict[str, Any] = {**self._together(chances)}
        if self.settings.folds:
            scores["by_fold"] = [*map(score, (fold.trial.correct for fold in self.folds), chances)]
        return scores

    def _together(self, chances: Iterable[Floats]) -> Scores:
        return score_folds([fold.trial.correct for fold in self.folds], [*chances])
