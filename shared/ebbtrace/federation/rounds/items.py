"""The rounds that learn how hard each item is, under noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.engine.chunks import by_chunk
from ebbtrace.engine.histories import Histories
from ebbtrace.federation.rounds import difficulties
from ebbtrace.federation.rounds.difficulties import (
    INFORMATION_CLIP,
    INFORMATION_UNIT,
    SURPRISE_CLIP,
)
from ebbtrace.federation.rounds.kind import LARGEST_PARAMETER, Kind, Learners, Received
from ebbtrace.federation.rounds.mechanism import Part, Sparse, Values
from ebbtrace.federation.rounds.progress import Progress, Setting
from ebbtrace.federation.rounds.steps import with_stage_fitted
from ebbtrace.federation.rounds.tether import trust_in_items
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY
from ebbtrace.training.objective import forecast

# Of what is left, the items' rounds get no less and no more than these shares.
_LEAST, _MOST = 0.01, 0.9


@dataclass(frozen=True)
class ItemSums(Kind):
    """Each learner gives each item's surprise y − p, and its information p (1 − p)."""

    @property
    def task(self) -> str:
        return "items"

    def parts(self, setting: Setting) -> dict[str, Part]:
        count = len(setting.items_apart)
        return {
            "surprise": Part(count, SURPRISE_CLIP),
            "information": Part(count, INFORMATION_CLIP),
        }

    def values(self, setting: Setting, models: list[Model], learners: Learners) -> Iterator[Values]:
        histories, count = learners.histories, len(setting.items_apart)
        chance = forecast(models[0], histories).numpy()
        chunks = by_chunk(lambda *ends: _sums(histories, chance, count, *ends), histories.offsets)
        for surprise, information in chunks:
            yield from (("surprise", surprise), ("information", information))

    def apply(self, setting: Setting, progress: Progress, received: Received) -> Progress:
        sums = np.concatenate(list(received.sums.values())) / received.turnout
        found, budget = difficulties.learn(
            setting.items(progress),
            progress.item_budget,
            sums,
            received.noise / received.turnout,
            received.share,
            progress.census.learners,
            setting.stated,
        )
        limited = found.difficulty.clamp(-LARGEST_PARAMETER, LARGEST_PARAMETER)
        if setting.terms.devices:
            limited = found.start.lerp(limited, trust_in_items(progress.census.signal))
        return progress._replace(items=found._replace(difficulty=limited), item_budget=budget)

    def claim(self, progress: Progress, left: float) -> float:
        wanted = progress.item_budget.wanted - progress.item_budget.spent
        return min(max(wanted, _LEAST * left), _MOST * left)

    def end_stage(self, progress: Progress) -> Progress:
        return with_stage_fitted(progress)


def _sums(
    histories: Histories, chance: Floats, count: int, first: int, last: int
) -> tuple[Sparse, Sparse]:
    own = slice(histories.offsets[first], histories.offsets[last])
    learner = np.repeat(np.arange(first, last), np.diff(histories.offsets[first : last + 1]))
    item, correct, chance = histories.item[own], histories.correct[own], chance[own]
    counted = (item > 0) & (correct != STUDY) & np.isfinite(chance)
    pairs, pair = np.unique(learner[counted] * count + item[counted] - 1, return_inverse=True)
    surprise, information = (
        Sparse(
            *np.divmod(pairs, max(count, 1)), np.bincount(pair, part[counted]).astype(float), False
        )
        for part in (correct - chance, chance * (1 - chance))
    )
    # A learner's information shrinks with their surprise, so that the ratio stays true.
    shrunk = surprise.factors(SURPRISE_CLIP) * information.values * INFORMATION_UNIT
    return surprise, information._replace(values=shrunk)
