"""The rounds in which the coordinator takes a step on the sum of the learners' gradients."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.federation.rounds.census import COUNTED, PRACTISED
from ebbtrace.federation.rounds.kind import Kind, Learners, Received
from ebbtrace.federation.rounds.mechanism import Dense, Part, Pooled, Sparse, Unchanging, Values
from ebbtrace.federation.rounds.progress import Progress, Setting
from ebbtrace.federation.rounds.stepping import Step, noisy_step, plain_step, units
from ebbtrace.federation.rounds.tether import Tether
from ebbtrace.model.model import Model
from ebbtrace.training.adam import AdamState
from ebbtrace.training.objective import Prior, loss_gradient

GRADIENT_CLIP = math.sqrt(1 - COUNTED**2 - PRACTISED**2)
_WARM_PACE = 0.3
_REMEMBERED = 0.9
"""The prior's centre goes only this far to the last model, or its noise would pile up by term."""


@dataclass(frozen=True)
class Stepping(Kind):
    pace: float | None = None
    """The length of its steps beside the usual, if it carries on from a trained model."""
    model_control: Callable[[Model], Model] | None = None
    history_control: Callable[[Histories], Histories] | None = None
    """A refit takes something out of the model, or out of the histories."""

    @property
    def task(self) -> str:
        if self.history_control:
            return "gradient without gaps"
        return "gradient without transfer" if self.model_control else "gradient"

    def values(self, setting: Setting, models: list[Model], learners: Learners) -> Iterator[Values]:
        own, model, control = learners.histories, models[0], self.history_control
        histories = learners.once(self.name, lambda: control(own)) if control else own
        model = self.model_control(model) if self.model_control else model
        yield from self._gradients(setting, model, histories)
        yield "learners", learners.once("learners", lambda: Unchanging(lambda: _rested(own)))
        practice = Unchanging(lambda: self._practice(setting, own))
        yield "practice", learners.once("practice", lambda: practice)

    def apply(self, setting: Setting, progress: Progress, received: Received) -> Progress:
        # Dividing by turnout keeps absences from strengthening the prior.
        gradient, learners = (received.sums[n] / received.turnout for n in ("gradient", "learners"))
        noise, stepped = received.noise / received.turnout, setting.stepped
        counted, practice = self._counts(progress, received)
        weight = received.share * received.presence**2
        census = progress.census.including(learners, practice, noise, weight)

        prior = replace(Prior.default(stepped, counted.numpy()), centre=setting.centre)
        pace = torch.ones_like(prior.centre)
        if progress.warm_start is not None:
            # Short steps keep what is known. A factor may still be at its saddle, and needs long.
            is_factor = stepped.layout.spread(lambda block: block.kind == "factor") > 0
            # Devices' last model may have learned next to nothing. Their tether keeps what it did.
            if not setting.terms.devices:
                pace[(progress.warm_start != prior.centre) & ~is_factor] = _WARM_PACE
            prior = replace(prior, centre=prior.centre.lerp(progress.warm_start, _REMEMBERED))
        if self.pace is not None:
            pace, counted = pace.fill_(self.pace), progress.item_learners
        steps = progress.adam.step + received.to_come.count(self)
        found = torch.tensor(gradient).to(progress.adam.vector)
        step = Step(progress.adam, found, stepped.layout, prior, steps, pace, received.presence)
        progress = progress._replace(item_learners=counted, census=census)
        return progress._replace(adam=self._stepped(setting, step, noise, progress))

    def end_stage(self, progress: Progress) -> Progress:
        return with_stage_fitted(progress)

    @abstractmethod
    def _gradients(
        self, setting: Setting, model: Model, histories: Histories
    ) -> Iterator[Values]: ...

    @abstractmethod
    def _practice(self, setting: Setting, histories: Histories) -> Sparse | Pooled: ...

    @abstractmethod
    def _counts(self, progress: Progress, received: Received) -> tuple[Tensor, Floats]:
        """Give how many learners each item has had, and each concept's practice in this round."""

    @abstractmethod
    def _stepped(
        self, setting: Setting, step: Step, noise: float, progress: Progress
    ) -> AdamState: ...


@dataclass(frozen=True)
class NoisyStep(Stepping):
    """Each learner gives their gradient in public units, and their practice by concept."""

    def parts(self, setting: Setting) -> dict[str, Part]:
        return {
            "gradient": Part(setting.stepped.layout.size, GRADIENT_CLIP),
            "learners": Part(2, COUNTED),
            "practice": Part(len(setting.curriculum.concepts), PRACTISED),
        }

    def _gradients(self, setting: Setting, model: Model, histories: Histories) -> Iterator[Values]:
        scale = units(setting.stepped.layout).to(model.vector)
        for some, found in engine_for(model.vector).learner_gradients(model, histories):
            yield "gradient", Dense(found.mul_(scale), some)

    def _practice(self, setting: Setting, histories: Histories) -> Sparse:
        """Share each learner's PRACTISED evenly among their answers, and then among concepts."""
        members = histories.activity_concepts != NO_CONCEPT
        answer, slot = np.nonzero(members[histories.activity])
        learner, activity = histories.learner[answer], histories.activity[answer]
        shares = PRACTISED / (histories.lengths[learner] * members.sum(1)[activity])
        return Sparse(learner, histories.activity_concepts[activity, slot], shares)

    def _counts(self, progress: Progress, received: Received) -> tuple[Tensor, Floats]:
        return progress.item_learners, received.sums["practice"] / received.turnout

    def _stepped(self, setting: Setting, step: Step, noise: float, progress: Progress) -> AdamState:
        census, tether = progress.census, None
        if setting.terms.devices:
            tether = Tether.of(setting.stepped, progress.warm_start, census.signal)
        return noisy_step(step, noise, census.concept_learners, tether)


@dataclass(frozen=True)
class PlainStep(Stepping):
    """Without noise, a school gives its pooled gradient, and how many learners met each item."""

    def parts(self, setting: Setting) -> dict[str, Part]:
        return {
            "gradient": Part(setting.stepped.layout.size, math.inf),
            "learners": Part(2, COUNTED),
            "practice": Part(len(setting.curriculum.items), math.inf),
        }

    def _gradients(self, setting: Setting, model: Model, histories: Histories) -> Iterator[Values]:
        yield "gradient", Pooled(loss_gradient(model, model.vector, histories))

    def _practice(self, setting: Setting, histories: Histories) -> Pooled:
        return Pooled(torch.tensor(histories.learners_by_item(len(setting.curriculum.items))))

    def _counts(self, progress: Progress, received: Received) -> tuple[Tensor, Floats]:
        counted = torch.tensor(received.sums["practice"]).round().float()
        return progress.item_learners.maximum(counted), np.zeros(0)

    def _stepped(self, setting: Setting, step: Step, noise: float, progress: Progress) -> AdamState:
        return plain_step(step)


def with_stage_fitted(progress: Progress) -> Progress:
    """Keep the stage's result, and let the next begin from the trained model."""
    fitted = (*progress.fitted, progress.adam.vector)
    return progress._replace(fitted=fitted, adam=AdamState.at(fitted[0]))


def _rested(histories: Histories) -> Sparse:
    """Count each learner once: first if they have time between answers, and otherwise second."""
    rests = np.bincount(histories.learner[histories.gap > 0], minlength=histories.learners)
    return Sparse(
        np.arange(len(rests)), (rests == 0).astype(np.int64), np.full(len(rests), COUNTED)
    )
