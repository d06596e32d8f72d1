"""From a model's free parameters to forecasts and gradients, with no torch in between."""

from typing import NamedTuple

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.cpu.compiling import called, compiled
from ebbtrace.engine.cpu.correction import Answers, Arrays, Block, correct
from ebbtrace.engine.cpu.kernel import Scratch, Sweep, sweep
from ebbtrace.engine.cpu.lanes import LANES, get, store
from ebbtrace.engine.cpu.table_kernel import Free, Local, Places, Size, build, carry_back, set_rates


class Numbering(NamedTuple):
    """What is needed to give a group's activities and concepts their local numbers."""

    activity: Integers
    """[N] Each answer's activity in the histories."""
    first_member: Integers
    members: Integers
    local_activity: Integers
    """[R] The local number of each activity, or −1 between groups."""
    local_concept: Integers
    """[K] The same for each concept."""


class Work(NamedTuple):
    """One thread's memory. `run` and `answers` hold local numbers."""

    run: Sweep
    scratch: Scratch
    answers: Answers
    block: Block
    numbering: Numbering
    local: Local
    item_traits: Floats
    d_item_traits: Floats


@called
def _number(run: Sweep, numbering: Numbering, local: Local, group: Integers) -> Size:
    concepts = activities = members = 0
    for learner in group:
        for n in range(get(run.offsets, learner), get(run.offsets, learner + 1)):
            activity = get(numbering.activity, n)
            if get(numbering.local_activity, activity) < 0:
                first, last = (
                    get(numbering.first_member, activity),
                    get(numbering.first_member, activity + 1),
                )
                for member in range(first, last):
                    concept = get(numbering.members, member)
                    if get(numbering.local_concept, concept) < 0:
                        store(numbering.local_concept, concept, concepts)
                        store(local.concepts, concepts, concept)
                        concepts += 1
                    store(local.members, members, get(numbering.local_concept, concept))
                    members += 1
                store(numbering.local_activity, activity, activities)
                store(local.activities, activities, activity)
                activities += 1
                store(local.first_member, activities, members)
            store(run.activity, n, get(numbering.local_activity, activity))
    for place in range(activities):
        store(numbering.local_activity, get(local.activities, place), -1)
    for place in range(concepts):
        store(numbering.local_concept, get(local.concepts, place), -1)
    return Size(concepts, (concepts + LANES - 1) // LANES * LANES, activities)


@compiled
def solve(
    free: Free, work: Work, learners: Integers, together: int, at: Places, out: Floats, step: int
) -> None:
    """Forecast `learners`, who come longest history first, in groups of so many `together`.

    Unless `out` is empty, add each group's gradient to it, `step` places after the group before.
    The items' cotangents are left in `work`.
    """
    run, scratch, answers, block, numbering, local, item_traits, d_item_traits = work
    reverse, vector = len(out) > 0, free.vector
    set_rates(free, local)
    for first in range(0, len(learners), together):
        group, own = learners[first : first + together], out[first // together * step :]
        size = _number(run, numbering, local, group)
        build(free, local, size)
        sweep(local.tables, run, scratch, group, size.width, local.d, (0, 0), reverse)
        if answers.bound > 0:
            hidden, output = vector[free.at.hidden_weights :], vector[free.at.output_weights :]
            network = Arrays(hidden, output, local.traits, item_traits)
            d = Arrays(
                own[at.hidden_weights :], own[at.output_weights :], local.d_traits, d_item_traits
            )
            correct(network, answers, block, group, d, (0, 0), reverse)
        if reverse:
            carry_back(free, local, size, at, own)
