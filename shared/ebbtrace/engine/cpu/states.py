"""Learners' states partway through their histories. The other kernels keep only forecasts."""

import math

import numpy as np
import torch

from ebbtrace.arrays import Floats
from ebbtrace.engine.chunks import aligned_zeros
from ebbtrace.engine.cpu import kernel
from ebbtrace.engine.cpu.compiling import compiled, plain
from ebbtrace.engine.cpu.kernel import (
    ACTIVITY_ROWS,
    SCALARS,
    Packed,
    Sweep,
    add_to_each,
    practised,
    rested,
    sum_over,
)
from ebbtrace.engine.cpu.lanes import LANES, filled, get, load, store
from ebbtrace.engine.cpu.rests import fill_rest, kept_by, split_gap
from ebbtrace.engine.cpu.solver import pack, plan
from ebbtrace.engine.histories import Histories
from ebbtrace.engine.protocol import Stops
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.dynamics import Tables
from ebbtrace.model.step import STUDY, State


def states(tables: Tables, histories: Histories, built: Architecture, at: Stops) -> State:
    """Implement `Engine.states`, for one model."""
    packed, run = pack(tables), plan(tables, histories, built)
    width, flat = packed.models.shape[2], Packed(*(part.ravel() for part in packed))
    found = np.empty((len(State._fields), len(at.done)), run.logits.dtype)
    stops = Stops(*(plain(column, np.int64) for column in at))
    _fill(
        flat,
        run,
        stops,
        width,
        aligned_zeros(found, 3 * width),
        aligned_zeros(found, 2 * width),
        found,
    )
    mastery, passing, knack, *others = torch.from_numpy(found)
    return State(mastery[:, None], passing[:, None], knack[:, None], *others)


@compiled
def _fill(
    tables: Packed, run: Sweep, at: Stops, width: int, state: Floats, rest: Floats, found: Floats
) -> None:
    models, rates, activities, scalars, items = tables
    stops, zero, turn, aptitude, ability = len(at.done), filled(state, 0), 0, 0.0, 0.0
    for stop in range(stops):
        learner = get(at.learner, stop)
        if stop == 0 or learner != get(at.learner, stop - 1):
            turn, aptitude, ability = 0, 0.0, 0.0
            for j in range(0, 3 * width, LANES):
                store(state, j, load(models, j) if j < width else zero)
        while turn < get(at.done, stop):
            n = get(run.offsets, learner) + turn
            turn += 1
            if get(run.gap, n) > 0:
                steps, remainder = split_gap(get(run.gap, n), run.rest_step)
                fill_rest(models, 0, width, steps, remainder, run.scheme, rest)
                rate, log_keep = get(rates, kernel.PASSING_RATE), get(rates, kernel.PASSING_STEP)
                stayed = kept_by(
                    zero + rate, zero + log_keep, zero + steps, zero + remainder, run.scheme
                )[0]
                for j in range(0, width, LANES):
                    k, f = rested(load(state, j), load(state, width + j), load(rest, j), stayed)
                    store(state, j, k)
                    store(state, width + j, f)

            activity, item = get(run.activity, n), 2 * get(run.item, n)
            own, share = activity * SCALARS, get(scalars, activity * SCALARS + kernel.SHARE)
            slope = get(scalars, own + kernel.SLOPE) * get(items, item + kernel.SLOPE)
            logit = ability + aptitude - slope / 2 - get(scalars, own + kernel.DIFFICULTY)
            held = slope * sum_over(run, activity, state, 0)
            logit += share * (held + sum_over(run, activity, state, 2 * width))
            chance = 1 / (1 + math.exp(get(items, item + kernel.DIFFICULTY) - logit))
            surprise = (get(run.correct, n) - chance) * (get(run.correct, n) != STUDY)

            by, table = (
                (surprise, get(rates, kernel.PASSING_SHARE)),
                activity * ACTIVITY_ROWS * width,
            )
            for j in range(0, width, LANES):
                k, f = practised(
                    load(state, j), load(state, width + j), activities, table + j, width, by
                )
                store(state, j, k)
                store(state, width + j, f)
            change = get(rates, kernel.KNACK_GAIN) * surprise * share
            add_to_each(run, activity, state, 2 * width, change)
            early = get(rates, kernel.EARLY_GAIN) / (turn + get(rates, kernel.DELAY))
            ability = (
                get(rates, kernel.RETENTION) * ability
                + (get(rates, kernel.LATE_GAIN) + early) * surprise
            )
            aptitude += (
                get(rates, kernel.APTITUDE_GAIN)
                / (turn + get(rates, kernel.APTITUDE_DELAY))
                * surprise
            )
        for part in range(3):
            store(found, part * stops + stop, get(state, part * width + get(at.concept, stop)))
        store(found, 3 * stops + stop, aptitude)
        store(found, 4 * stops + stop, ability)
        store(found, 5 * stops + stop, turn)
