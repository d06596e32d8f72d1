"""Learners' states partway through their histories."""

import numpy as np
import torch

from ebbtrace.engine import reference_correction
from ebbtrace.engine.building import build, pieces
from ebbtrace.engine.choice import engine_for, named_engine
from ebbtrace.engine.cpu import counters as cpu_counters
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import Stops
from ebbtrace.model.counters import RETRY, Counters
from ebbtrace.model.model import Model
from ebbtrace.model.step import State


def replay(model: Model, histories: Histories, at: Stops) -> tuple[State, Counters]:
    """Give the state and the counters at each stop, as those of a learner with one concept.

    There must be a stop. The cost follows the stops, and the answers of the learners who have any.
    """
    order = np.lexsort((at.done, at.learner))
    who, learner = np.unique(at.learner[order], return_inverse=True)
    count, concept, first = at.done[order], at.concept[order], 0
    model, states, tallies = model.uncorrected(), [], []
    tally = reference_correction if named_engine.get() == "reference" else cpu_counters
    for piece in pieces(histories.take(who), model.vector, bytes_per_cell=0):
        own = slice(*np.searchsorted(learner, [first, first + piece.learners]))
        stops = Stops(learner[own] - first, count[own], concept[own])
        answers = piece.activity, piece.features[:, RETRY], piece.gap, piece.correct
        tallies.append(tally.tallies(piece.offsets, piece.activity_concepts, *answers, stops))
        columns = np.union1d(piece.concepts, stops.concept)
        tables, _ = build(model, model.vector, piece.activities_among(columns, model.vector))
        stops = stops._replace(concept=np.searchsorted(columns, stops.concept))
        states.append(engine_for(model.vector).states(tables, piece, model.architecture, stops))
        first += piece.learners

    back = torch.from_numpy(np.argsort(order))
    state = State(*(torch.cat(parts)[back] for parts in zip(*states, strict=True)))
    overall, on_concept = torch.from_numpy(np.concatenate(tallies)).to(model.vector)[back].unbind(1)
    return state, Counters(overall, on_concept[:, None], overall.new_zeros(()).expand_as(overall))
