"""The table of every learner on every concept, made a block of learners at a time."""

from collections.abc import Callable, Iterator
from typing import Unpack

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.special import logit
from torch import Tensor

from ebbtrace.arrays import Floats
from ebbtrace.choices import DEFAULT_TARGET, EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.lessons.chances import PAIRS_AT_ONCE
from ebbtrace.lessons.course import transfer_columns
from ebbtrace.logs.log import DAY
from ebbtrace.logs.reader import LogSource
from ebbtrace.logs.schools import NO_CLASS, NO_SCHOOL
from ebbtrace.model.dynamics import interference, per_concept, positive
from ebbtrace.model.file import ModelSource
from ebbtrace.model.model import Model
from ebbtrace.model.schemes import SCHEMES
from ebbtrace.model.transfer import own_practice
from ebbtrace.progress import track
from ebbtrace_client.mastery.cutoff import ByLearner, When
from ebbtrace_client.mastery.groups import groups_of
from ebbtrace_client.mastery.standing import Figures, Standing


@on_engine
def mastery(
    model: ModelSource,
    log: LogSource,
    *,
    at: When | ByLearner | None = None,
    target: float = DEFAULT_TARGET,
    class_: str | None = None,
    school: str | None = None,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Where each learner stands on each concept, from their answers up to `at`.

    `chance` is the share of the concept's questions that the learner would get right at a lesson
    then, and `mastery` is what would be left of it a week later. A bare date covers that whole
    day, and the default is the log's last time. A mapping gives each learner a time of their own,
    and leaves out those whom it does not name. `class_` and `school` keep only their own
    learners, and only the concepts that those met or a curriculum lists. The table's `attrs` say
    what the data support. `target` is the chance below which a review is due.
    """
    standing = Standing.read(model, log, at, target, {"class": class_, "school": school}, reading)
    table = pd.concat(blocks(standing), ignore_index=True)
    table.attrs.update(standing.facts())
    return table


def blocks(standing: Standing) -> Iterator[pd.DataFrame]:
    log, concepts, benefit = standing.log, pd.Index(standing.concepts), _benefit(standing)
    moments = np.zeros(len(log.learners)) if standing.moments is None else standing.moments
    local = moments + standing.zone.utcoffset(None).total_seconds()
    today = pd.to_datetime(local // DAY, unit="D").as_unit("s")
    ids = pd.Index(log.learners)
    labels = {
        "name": pd.Index([log.names.get(each, each) for each in log.learners]),
        "class": pd.Index(["|".join(own) or NO_CLASS for own in groups_of(log, "class")]),
        "school": pd.Index(["|".join(own) or NO_SCHOOL for own in groups_of(log, "school")]),
    }
    at_once = max(PAIRS_AT_ONCE // len(standing.named), 1)
    firsts = range(0, len(ids), at_once)
    for first in track(firsts, "Reading each learner", len(firsts)) if firsts[1:] else firsts:
        shape = min(at_once, len(ids) - first), len(standing.named)
        row, column = np.indices(shape).reshape(2, -1)
        learner, concept = first + row, standing.named[column]
        found = standing.figures(learner, concept)
        # Rank 1 is the lowest chance. Unpractised concepts get none, or the hardest would lead.
        practised = pd.DataFrame(np.where(found.answers > 0, found.chance, np.nan).reshape(shape))
        rank = practised.rank(axis="columns", method="first").to_numpy().ravel()
        yield pd.DataFrame(
            {
                "learner": ids.take(learner),
                "concept": concepts.take(concept),
                "mastery": found.mastery,
                "chance": found.chance,
                "answers": found.answers,
                "review_on": today.take(learner) + pd.to_timedelta(found.review_in_days, unit="D"),
                "review_in_days": pd.Series(found.review_in_days).astype("Int64"),
                "tentative": found.tentative,
                "rank": pd.Series(rank).astype("Int64"),
                "benefit": benefit(Figures._make(part.reshape(shape) for part in found)).ravel(),
                "low": found.low,
                "high": found.high,
                "right": found.right,
                "stuck": found.stuck,
                "review": found.review,
                **{name: column.take(learner) for name, column in labels.items()},
            }
        )


def _benefit(standing: Standing) -> Callable[[Figures], Floats]:
    """Give what the ODE says one practice answer adds to a learner's chances, to first order."""
    model, known = standing.model, torch.as_tensor(standing.chances.is_known)
    parameters, named = model.parameters, torch.as_tensor(standing.named)
    slope = positive(parameters, "slope")[named].numpy()
    difficulty = per_concept(parameters, "difficulty")[named]
    own_gain = own_practice(model)[1][named].numpy()
    if transfers := standing.transfer.supported:
        gains = _gains(model, named, known)

    def benefit(found: Figures) -> Floats:
        # The level k at which the ODE would give this chance on a typical question.
        level = (0.5 + (logit(found.chance) + difficulty.numpy()) / slope).clip(0, 1)
        room = found.chance * (1 - found.chance) * slope * (1 - level)
        total = room * own_gain
        if transfers:
            # Over concepts never met, many tiny gains would give every learner the same advice.
            total += sparse.csr_array((room * (found.answers > 0)).astype(np.float32)) @ gains
        return np.asarray(total)

    return benefit


def _gains(model: Model, named: Tensor, known: Tensor) -> Floats:
    """Give what an answer on each column's concept adds to the level of each other one."""
    scheme, decay = SCHEMES[model.architecture.scheme], interference(model.parameters)
    gains = np.empty((len(named), len(named)), np.float32)
    for places, columns in transfer_columns(model, named):
        added = scheme.practise(columns, decay)[1] * known * known[named[places], None]
        gains[:, places] = added.numpy().T[named]
    np.fill_diagonal(gains, 0)
    return gains
