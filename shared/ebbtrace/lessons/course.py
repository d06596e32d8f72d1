"""A model's readout and rates as tables by concept. Devices carry the very same ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ebbtrace.arrays import Floats
from ebbtrace.model import dynamics
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.model.readout import BANDS, UNSEEN_DOUBT, Readout, Topic, usual_topic
from ebbtrace.model.transfer import is_edge, own_practice

TEACHERS = 3
"""A concept is credited with transfer from at most this many others."""

_CACHED = 2**18
"""So many floats fit in a processor's cache."""
_FIRST_ANSWERS = 6
"""The ODE's typical learner is taken over so many first answers on a concept."""
ODE_DOUBT, CALIBRATED_DOUBT = 0.5, 0.2
"""The variance of an ease from the ODE. Calibration removes the part that all concepts share."""


class Course(NamedTuple):
    """The first axis of each table is the concept, except for the last three."""

    ease: Tensor
    bands: Tensor
    offset: Tensor
    firmness: Tensor
    """The prior precision of a learner's knack, less for a concept whose ease is in doubt."""
    trust: Tensor
    new_ease: Tensor
    """The ease to expect of a question that nobody has answered."""
    forgetting: Tensor
    """Λ, or 0 where nothing may fade."""
    lifetime: Tensor
    """1 / Λ, within bounds. The marks need it, so no personal value changes it."""
    passing_share: Tensor
    teachers: Tensor
    """[K, E] The concepts whose practice teaches this one."""
    teaching: Tensor
    """[K, E] How much a right answer on each of those teaches. It is 0 without support."""
    weights: Tensor
    """The fields of `Weights`, in order."""
    passing_rate: Tensor
    aptitude_firmness: Tensor

    @classmethod
    def of(cls, model: Model, readout: Readout, is_known: Tensor) -> "Course":
        """Read `model` out. Forgetting and transfer count only for the concepts that it knows."""
        known = _as_stated(model.curriculum, readout.typical) | readout.concepts
        topics = [known.get(name, readout.typical) for name in model.curriculum.concepts]
        columns = (
            torch.tensor([getattr(topic, field) for topic in topics], dtype=torch.float64)
            for field in ("ease", "bands", "offset", "doubt", "trust")
        )
        is_timed = model.architecture.clock != "answers"
        fades = is_known & (is_timed and model.support("forgetting").supported)
        return cls.of_columns(model, readout, columns, fades, _edge_gains(model, is_known))

    @classmethod
    def of_columns(
        cls, model: Model, readout: Readout, topics: Iterable[Tensor], fades: Tensor, gains: Tensor
    ) -> "Course":
        """`topics` has a column for each field of `Topic`, and `gains` is [target, source].

        This is plain torch, so that a device can read out the model of a round.
        """
        (ease, bands, offset, doubt, trust), parameters = topics, model.parameters
        share, rate, _ = dynamics.passing(parameters, model.architecture).to(ease)
        forgetting = dynamics.positive(parameters, "forgetting").to(ease) * fades
        teaching, teachers = pad(gains, (0, max(TEACHERS - gains.shape[1], 0))).topk(TEACHERS)
        return cls(
            ease,
            bands,
            offset,
            firmness=1 / (readout.knack_variance + doubt),
            trust=trust,
            # The fewer questions a concept has, the less they say of the next one.
            new_ease=torch.lerp(torch.full_like(ease, readout.typical.ease), ease, trust),
            forgetting=forgetting,
            lifetime=1 / forgetting.clamp(1e-3, 2),
            passing_share=share * fades,
            teachers=teachers * (teaching > 0),
            teaching=teaching.to(ease),
            weights=ease.new_tensor([*readout.weights.model_dump().values()]),
            passing_rate=rate,
            aptitude_firmness=ease.new_tensor(1 / readout.aptitude_variance),
        )

    def with_teachers(self, count: int) -> "Course":
        """Cut or pad each concept's teachers to `count`. Those that teach most come first."""
        tables = (
            pad(table, (0, count - table.shape[1])) for table in (self.teachers, self.teaching)
        )
        return self._replace(**dict(zip(("teachers", "teaching"), tables, strict=True)))


def _as_stated(curriculum: Curriculum, typical: Topic) -> dict[str, Topic]:
    """Describe each concept by the difficulties that are stated of it and of its questions."""
    stated, of_items = curriculum.stated, defaultdict(list)
    for item, concepts in curriculum.links.items() if stated.difficulties else ():
        for concept in concepts:
            of_items[concept].append(stated.difficulties.get(item, 0))
    topics = {}
    for name in of_items.keys() | stated.concept_difficulties.keys():
        own = stated.concept_difficulties.get(name, 0)
        bands = np.array(typical.bands) - own - np.mean(of_items[name] or 0)
        shifted = {"ease": typical.ease - own, "bands": tuple(bands.tolist())}
        topics[name] = typical.model_copy(update=shifted)
    return topics


def _edge_gains(model: Model, is_known: Tensor) -> Tensor:
    count = len(is_known)
    if not model.support("transfer").supported:
        return torch.zeros(count, TEACHERS)
    known = is_known.nonzero()[:, 0]
    transfer = torch.empty(len(known), len(known))
    for places, columns in transfer_columns(model, known):
        transfer[:, places] = columns.T[known]
    edges = transfer.mul_(is_edge(transfer))
    if len(known) == count:
        return edges
    gains = torch.zeros(count, count)
    gains[known[:, None], known] = edges
    return gains


def transfer_columns(model: Model, sources: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Give the columns of `unit_transfer` for `sources` as rows, a few at a time.

    Each step on the whole of a large matrix would cost more in memory traffic than in arithmetic.
    """
    parameters, at_once = model.parameters, _CACHED // len(model.curriculum.concepts)
    response = dynamics.response(dynamics.positive(parameters, "gain"), 1.0)
    for first in range(0, len(sources), at_once):
        some = sources[places := slice(first, first + at_once)]
        yield places, dynamics.transfer(parameters, model.mask, some) * response[some, None]


def ode_eases(model: Model, shift: Tensor | float) -> Tensor:
    """Give each concept's ease for the ODE's typical learner, raised by `shift`."""
    parameters, (keep, add) = model.parameters, own_practice(model)
    levels = [dynamics.start(parameters)]
    for _ in range(_FIRST_ANSWERS - 1):
        levels.append(keep * levels[-1] + add)
    slope, level = dynamics.positive(parameters, "slope"), torch.stack(levels).mean(0)
    return slope * (level - 0.5) - (dynamics.per_concept(parameters, "difficulty") - shift)


def readout_of(model: Model) -> Readout:
    """Give the model's fitted readout. Without one, the ODE's own difficulties stand in for it."""
    if readout := model.readout:
        stated = {name: -logits for name, logits in model.curriculum.stated.difficulties.items()}
        return readout.model_copy(update={"items": stated | readout.items}) if stated else readout
    curriculum, parameters = model.curriculum, model.parameters
    shift, offset = model.calibration.ease, model.calibration.offset
    eases = ode_eases(model, shift or 0).tolist()
    items = dict(zip(curriculum.items, (-parameters["item_difficulty"]).tolist(), strict=True))
    own = defaultdict(list)
    for item, concepts in curriculum.links.items():
        for concept in concepts:
            own[concept].append(items[item])
    average = float(np.mean([*items.values()] or 0))
    doubt = ODE_DOUBT if shift is None else CALIBRATED_DOUBT

    def topic_of(name: str, ease: float) -> Topic:
        usual = usual_topic(ease + average, doubt).bands
        bands = bands_of(ease + np.array(own[name])) if name in own else usual
        return Topic(ease=ease, bands=bands, doubt=doubt, offset=offset)

    topics = {n: topic_of(n, ease) for n, ease in zip(curriculum.concepts, eases, strict=True)}
    typical = usual_topic(float(np.mean([topic.bands for topic in topics.values()])), UNSEEN_DOUBT)
    return Readout(concepts=topics, typical=typical, items=items)


def bands_of(eases: Floats) -> tuple[float, ...]:
    """Give the mean of each of BANDS equal parts of these eases, from the hardest up."""
    totals = np.concatenate([[0], np.sort(eases).cumsum()])
    ends = np.interp(np.linspace(0, len(eases), BANDS + 1), np.arange(len(totals)), totals)
    return tuple((np.diff(ends) * BANDS / len(eases)).tolist())
