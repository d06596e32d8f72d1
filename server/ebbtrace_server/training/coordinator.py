"""A run as the coordinator sees it: what to ask for in each round, and what to make of the sum."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.federation import update as public
from ebbtrace.federation.messages import LEAST_SHARE, Plan
from ebbtrace.federation.terms import Task, Terms
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, common
from ebbtrace.model.publicity import Publicity
from ebbtrace.model.transfer import reconciled
from ebbtrace.model.verdict import Verdict
from ebbtrace.training.adam import AdamState
from ebbtrace.training.objective import Prior
from ebbtrace_server.training import items, schedule
from ebbtrace_server.training.census import Census
from ebbtrace_server.training.items import ItemBudget, Items
from ebbtrace_server.training.start import carried_over, noise_behind
from ebbtrace_server.training.stepping import noisy_step, plain_step

_REFIT_PACE, _FOLLOWING_PACE = 0.3, 0.3
_REMEMBERED = 0.9
"""The prior's centre goes only this far to the last model, or its noise would pile up by term."""
_LEAST_USEFUL_SHARE = 1e-6


class Sum(NamedTuple):
    vector: Floats
    schools: int
    share: float
    """The share of the budget that it spent."""


class Progress(NamedTuple):
    """All that is needed to resume a run."""

    run: str
    adam: AdamState
    item_learners: Tensor
    """The most learners on each item in any round, so an absent school does not make it rare."""
    fitted: tuple[Tensor, ...] = ()
    """The results of the tasks that are finished: the model, then its refits."""
    followed: Tensor | None = None
    """The last shared model's values, if the run began from them. They centre the prior."""
    items: Items | None = None
    """What is known of the items, if they are kept apart from Adam's vector."""
    rounds_done: int = 0
    releases: int = 0
    spent: float = 0.0
    earlier: float | None = None
    """The noise multiplier that stands for the private runs behind `followed`."""
    item_budget: ItemBudget = ItemBudget()
    census: Census = Census()
    verdict: Verdict | None = None


class Coordinator:
    def __init__(
        self, curriculum: Curriculum, terms: Terms, run: str, seed: int, last: Model | None = None
    ) -> None:
        """Begin a run, from the `last` shared model if one is given."""
        self.terms, untrained = terms, Model.untrained(curriculum, terms.architecture, seed)
        self._stepped = public.stepped_part(untrained, terms)
        self._curriculum, self._items_apart = curriculum, public.items_apart(curriculum, terms)
        self._tasks = schedule.tasks_of(terms, bool(self._items_apart))
        self.layout = self._stepped.layout
        self._is_factor = self.layout.spread(lambda block: block.kind == "factor") > 0
        nobody = torch.zeros(len(self._stepped.curriculum.items))
        self.progress = Progress(run, AdamState.at(self._stepped.vector), nobody)
        if last:
            known = carried_over(last, untrained)
            followed = public.stepped_part(known, terms).vector
            self.progress = self.progress._replace(
                # A factor keeps its random start too: at 0, it would have no gradient.
                adam=AdamState.at(followed + self._is_factor * self._stepped.vector),
                followed=followed,
                items=Items.at(known.parameters["item_difficulty"]) if terms.budget else None,
                earlier=noise_behind(last),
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
            earlier=now.earlier,
            task=self._to_come[0],
            share=max(self._share, LEAST_SHARE),
        )

    @property
    def has_budget(self) -> bool:
        return self._share >= _LEAST_USEFUL_SHARE

    @property
    def parameters(self) -> Floats:
        """The parameters that this round's request carries."""
        now = self.progress
        vectors = now.fitted if self._to_come[0] is Task.JUDGE else [now.adam.vector]
        return np.asarray(torch.cat([*vectors, self._items.difficulty]).numpy())

    @property
    def update_size(self) -> int:
        return public.sizes(self._to_come[0], self._stepped, self._curriculum, self.terms)[1]

    @property
    def model(self) -> Model:
        now, architecture = self.progress, self.terms.architecture
        if now.census.is_untimed:
            architecture = architecture.model_copy(update={"clock": "answers"})
        model = replace(
            self._stepped,
            architecture=architecture,
            vector=(*now.fitted, now.adam.vector)[0],
            privacy=self.terms.privacy(now.spent, now.earlier),
            common_items=common(self._stepped.curriculum.items, now.item_learners.tolist()),
            verdict=now.verdict,
            publicity=Publicity().listing(self._curriculum.concepts),
        )
        if now.items is None:
            return model
        # The noise protects an item's learners, however few they are.
        model = replace(model, common_items=frozenset(self._items_apart))
        model = public.with_difficulties(model, self._items_apart, now.items.difficulty)
        return replace(model, curriculum=self._curriculum)

    def count_release(self) -> None:
        now, share = self.progress, self.plan.share if self.terms.budget else 0
        self.progress = now._replace(releases=now.releases + 1, spent=now.spent + share)

    def apply(self, total: Sum) -> None:
        task, *later = self._to_come
        noise = self.terms.noise_of_each(total.share) * math.sqrt(total.schools)
        if task is Task.JUDGE:
            now = self.progress._replace(verdict=self._judged(total.vector, noise))
        else:
            # Those who came speak for those who did not, so the prior's weight does not drift.
            turnout = total.schools / self.terms.schools
            take_in = self._with_items if task is Task.ITEMS else self._with_step
            now = take_in(total, noise / turnout, turnout)
            if later[0] not in (task, Task.TRAIN, Task.ITEMS):
                fitted = (*now.fitted, now.adam.vector)
                now = now._replace(fitted=fitted, adam=AdamState.at(fitted[0]))
        self.progress = now._replace(rounds_done=now.rounds_done + 1)

    @property
    def _to_come(self) -> list[Task]:
        """The tasks that are left. A finished run's plan repeats its last."""
        return self._tasks[self.progress.rounds_done :] or self._tasks[-1:]

    @property
    def _share(self) -> float:
        if not self.terms.budget:
            return 1.0
        now, budget = self.progress, self.progress.item_budget
        return schedule.share_of_next(self._to_come, now.spent, budget.wanted - budget.spent)

    @property
    def _items(self) -> Items:
        return self.progress.items or Items.at(torch.zeros(len(self._items_apart)))

    def _with_items(self, total: Sum, noise: float, turnout: float) -> Progress:
        now, sums = self.progress, total.vector / turnout
        found, budget = items.learn(
            self._items, now.item_budget, sums, noise, total.share, now.census.learners
        )
        limit = public.LARGEST_PARAMETER
        found = found._replace(difficulty=found.difficulty.clamp(-limit, limit))
        return now._replace(items=found, item_budget=budget)

    def _with_step(self, total: Sum, noise: float, turnout: float) -> Progress:
        now, task = self.progress, self._to_come[0]
        update = public.Update.from_vector(total.vector, self.layout.size)
        practice, item_learners = update.practice / turnout, now.item_learners
        if not self.terms.budget:
            counted = torch.tensor(update.practice).round().float()
            practice, item_learners = practice[:0], item_learners.maximum(counted)
        census = now.census.including(update.learners / turnout, practice, noise, total.share)

        prior = Prior.default(self._stepped, item_learners.numpy())
        pace = torch.ones_like(prior.centre)
        if now.followed is not None:
            # Short steps keep what is known. A factor may still be at its saddle, and needs long.
            pace[(now.followed != prior.centre) & ~self._is_factor] = _FOLLOWING_PACE
            prior = replace(prior, centre=prior.centre.lerp(now.followed, _REMEMBERED))
        if task is not Task.TRAIN:
            pace, item_learners = pace.fill_(_REFIT_PACE), now.item_learners
        gradient = torch.tensor(update.gradient / turnout).to(now.adam.vector)
        steps = now.adam.step + self._to_come.count(task)
        given = now.adam, gradient, self.layout, prior, steps, pace
        if self.terms.budget:
            adam = noisy_step(*given, noise, census.concept_learners)
        else:
            adam = plain_step(*given)
        return now._replace(adam=adam, item_learners=item_learners, census=census)

    def _judged(self, total: Floats, noise: float) -> Verdict | None:
        concepts = len(self._stepped.curriculum.concepts)
        verdict = public.read_margins(total, noise).verdict(timed=True, concepts=concepts)
        if doubt := self.progress.census.doubt():
            verdict = verdict.model_copy(update={"forgetting": doubt})
        return reconciled(replace(self.model, verdict=verdict)).verdict
