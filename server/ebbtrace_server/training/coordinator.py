"""A run as the coordinator sees it: what to ask for in each round, and what to make of the sum."""

import math
from dataclasses import replace
from typing import NamedTuple

import torch

from ebbtrace.arrays import Floats
from ebbtrace.federation.devices import Turnout
from ebbtrace.federation.messages import LEAST_SHARE, Plan
from ebbtrace.federation.rounds import schedule
from ebbtrace.federation.rounds.difficulties import Items
from ebbtrace.federation.rounds.kind import KEPT_BACK_SHARE, Group, Kind, Received
from ebbtrace.federation.rounds.mechanism import by_name
from ebbtrace.federation.rounds.progress import JUDGED, Progress, Setting
from ebbtrace.federation.rounds.reading import read, share_of_learners
from ebbtrace.federation.terms import Terms
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, common
from ebbtrace.model.publicity import Publicity
from ebbtrace.reports.signs import unrotated
from ebbtrace.training.adam import AdamState
from ebbtrace_server.training.start import carried_over, noise_behind

_LEAST_USEFUL_SHARE = 1e-6


class Sum(NamedTuple):
    vector: Floats
    schools: int
    share: float
    """The share of the budget that it spent."""
    turnouts: tuple[Turnout, ...] = ()
    """One for each gateway among those schools. With `Terms.devices`, the vector is rotated."""
    rotation: bytes = b""


class Coordinator:
    def __init__(
        self,
        curriculum: Curriculum,
        terms: Terms,
        run: str,
        seed: int,
        last: Model | None = None,
    ) -> None:
        """Begin a run, from the `last` shared model if one is given."""
        self.terms, self._setting = terms, Setting(curriculum, terms, seed)
        self._rounds, stepped = schedule.rounds_of(self._setting), self._setting.stepped
        self.layout = stepped.layout
        nobody = torch.zeros(len(stepped.curriculum.items))
        self.progress = Progress(run, AdamState.at(stepped.vector), nobody)
        if terms.budget and curriculum.stated.items:
            # The table's questions are in the model even if the run has no round for items.
            self.progress = self.progress._replace(items=self._setting.items(self.progress))
        if last:
            known = carried_over(last, self._setting.untrained)
            warm_start = self._setting.stepped_part(known).vector
            is_factor = self.layout.spread(lambda block: block.kind == "factor") > 0
            self.progress = self.progress._replace(
                # A factor keeps its random start too: at 0, it would have no gradient.
                adam=AdamState.at(warm_start + is_factor * stepped.vector),
                warm_start=warm_start,
                items=Items.at(known.parameters["item_difficulty"]) if terms.budget else None,
                previous_noise_multiplier=noise_behind(last),
            )

    @property
    def plan(self) -> Plan:
        now = self.progress
        return Plan(
            terms=self.terms,
            run=now.run,
            rounds_done=now.rounds_done,
            releases=now.releases,
            spent=now.spent,
            previous_noise_multiplier=now.previous_noise_multiplier,
            kind=self._to_come[0].name,
            share=max(self._share, LEAST_SHARE),
        )

    @property
    def has_budget(self) -> bool:
        return self._share >= _LEAST_USEFUL_SHARE

    @property
    def parameters(self) -> Floats:
        """The parameters that this round's request carries."""
        return self._to_come[0].request(self._setting, self.progress)

    @property
    def update_size(self) -> int:
        return self._to_come[0].sizes(self._setting)[1]

    @property
    def task(self) -> str:
        return self._to_come[0].task

    @property
    def level(self) -> float:
        """What the trained learners will have spent, once this round is released.

        Those kept back may spend as much, so their one round wants every one of them.
        """
        is_kept_back = self._to_come[0].account(self.terms) is Group.KEPT_BACK
        return self.progress.spent + self.plan.share * (not is_kept_back)

    @property
    def groups_share(self) -> float:
        """The share of all learners who are in this round's groups."""
        return share_of_learners(self._to_come[0])

    @property
    def model(self) -> Model:
        return self._model_at(self.progress)

    @property
    def shared_model(self) -> Model:
        """The model of a finished run. It names the run, so that a device takes no earlier one."""
        return replace(self.model, run=self.progress.run)

    @property
    def judged_model(self) -> Model | None:
        """The model as it was before the kept-back learners joined, if they have."""
        now = self.progress
        if JUDGED not in now.kept:
            return None
        items = now.items and now.items._replace(difficulty=now.kept[JUDGED])
        return self._model_at(now._replace(adam=AdamState.at(now.fitted[0]), items=items))

    def _model_at(self, now: Progress) -> Model:
        setting, architecture = self._setting, self.terms.architecture
        if now.census.is_untimed:
            architecture = architecture.model_copy(update={"clock": "answers"})
        model = replace(setting.stepped, vector=now.trained)
        common_items = common(model.curriculum.items, now.item_learners.tolist())
        if now.items is not None:
            # The noise protects an item's learners, however few they are.
            model = setting.model(model.vector, now.items.difficulty)
            model, common_items = (
                replace(model, curriculum=setting.curriculum),
                frozenset(setting.items_apart),
            )
        model = replace(
            model,
            architecture=architecture,
            privacy=self.terms.privacy(now.spent, now.previous_noise_multiplier),
            common_items=common_items,
            verdict=now.verdict,
            publicity=Publicity().listing(setting.curriculum.concepts),
        )
        for kind in dict.fromkeys(self._rounds[: now.rounds_done]):
            model = kind.finished(model, now)
        return model

    def count_release(self) -> None:
        now, share = self.progress, self.plan.share if self.terms.budget else 0
        account = self._to_come[0].account(self.terms)
        self.progress = now._replace(
            releases=now.releases + 1,
            spent=now.spent + share * (account is not Group.KEPT_BACK),
            kept_back_spent=now.kept_back_spent + share * (account is not Group.TRAINED),
        )

    def apply(self, total: Sum) -> None:
        kind, *later = to_come = self._to_come
        vector, noise, now = total.vector, self.terms.noise_of_each(total.share), self.progress
        if self.terms.devices:
            vector = unrotated(vector, total.rotation, self.update_size)
        noise *= math.sqrt(total.schools + self.terms.coordinator_adds_noise)
        members, presence = float(total.schools), 1.0
        if self.terms.devices and total.turnouts:
            now, reading = read(
                kind, self.terms.devices, now, total.share, total.turnouts, total.schools
            )
            noise = math.hypot(noise, reading.scatter / math.sqrt(len(total.vector))) / reading.unit
            vector, members, presence = vector / reading.unit, reading.members, reading.presence
        sums = by_name(kind.parts(self._setting), vector)
        turnout = members / self.terms.schools
        if kind.account(self.terms) is Group.TRAINED:
            turnout *= 1 - KEPT_BACK_SHARE
        received = Received(sums, noise, turnout, total.share, to_come, presence)
        now = kind.apply(self._setting, now, received)
        if later and later[0].stage != kind.stage:
            now = kind.end_stage(now)
        self.progress = now._replace(rounds_done=now.rounds_done + 1)

    @property
    def _to_come(self) -> list[Kind]:
        """The rounds that are left. A finished run's plan repeats its last."""
        return self._rounds[self.progress.rounds_done :] or self._rounds[-1:]

    @property
    def _share(self) -> float:
        if not self.terms.budget:
            return 1.0
        return schedule.share_of_next(self._to_come, self.progress, self.terms)
