"""Fine-tuning a shared model on one school's log. The result stays at the school."""

from collections.abc import Collection
from dataclasses import replace
from typing import Unpack

from ebbtrace.choices import EngineName, ReadOptions
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import encode, has_rests
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.lessons.calibration import with_readout
from ebbtrace.lessons.course import readout_of
from ebbtrace.logs.log import Log, refuse_only_study
from ebbtrace.logs.matching import links_in, spelt_as
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.logs.split import training_rows
from ebbtrace.model.architecture import Architecture, choose_architecture
from ebbtrace.model.file import ModelSource, load_model
from ebbtrace.model.model import Model, Privacy, common
from ebbtrace.model.readout import Calibration
from ebbtrace.model.transfer import reconciled
from ebbtrace.training.counting import publicity_after
from ebbtrace.training.fitting import STEPS_FOR_RATES, fit_whole
from ebbtrace.training.loop import Schedule, train
from ebbtrace.training.objective import Prior
from ebbtrace.training.tuning_prior import choose_prior
from ebbtrace_client.school.evidence import BLOCKS, Part, weigh

_SCHEDULE = Schedule(epochs=8, least_steps=100)


@on_engine
@keeping_cores()
def tune(
    model: ModelSource,
    log: LogSource,
    *,
    seed: int = 0,
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Model:
    """Fit `model` to `log` under a prior that leans to it, adding any new concepts and items.

    Rows that a `split` column marks `test` are left out.
    A model from `new_model` is fitted as `fit` would, and only a small log leans to it.
    """
    shared = load_model(model)
    answers = spelt_as(training_rows(read_log(log, **reading)), shared.curriculum)
    refuse_only_study(answers)
    links = links_in(answers)
    if shared.privacy.kind == "no-data":
        # It has measured nothing, so no trial need choose how far to trust it.
        names = shared.curriculum.including(answers.concepts, answers.items).linking(links)
        return fit_whole(
            answers, names, choose_architecture(has_rests(answers)), seed, first=shared
        )
    evidence = weigh(shared, answers, _architecture_for(shared, answers), seed)
    judged = replace(shared, verdict=evidence.verdict)
    tuned = tune_log(judged, answers, seed, "Tuning", evidence.own_parts)
    start, tuned = (replace(m, curriculum=m.curriculum.linking(links)) for m in (shared, tuned))
    is_vouched_for = "forgetting" not in evidence.own_parts
    known = start.readout or readout_of(start)
    return with_readout(tuned, answers, seed, known, is_vouched_for=is_vouched_for)


@keeping_cores()
def tune_log(
    shared: Model,
    log: Log,
    seed: int,
    description: str | None = None,
    own_parts: Collection[Part] = (),
) -> Model:
    """Tune `shared`, but learn afresh the parts that only `log` supports."""
    grown = shared.including(log.concepts, log.items)
    model = replace(grown, architecture=_architecture_for(shared, log), readout=None)
    free = [name for part in own_parts for name in BLOCKS[part] if name in model.layout.blocks]
    untrained = model.layout.unpack(model.layout.initial(seed))
    for name in free:
        model.parameters[name].copy_(untrained[name])
    # Steps cost time for every item, and a school has seen few of a large curriculum's.
    own = model.with_only(set(log.items))
    histories = encode(log, own.curriculum, own.architecture.clock)
    learners = histories.learners_by_item(len(own.curriculum.items))
    prior = choose_prior(own, histories, Prior.default(own, learners), seed, free)
    schedule = replace(_SCHEDULE, least_steps=STEPS_FOR_RATES) if free else _SCHEDULE
    model = model.with_values_of(train(own, histories, prior, schedule, seed, description))

    # Beside the shared model, a value that a few of this school's learners moved would show them.
    here = common(own.curriculum.items, learners)
    common_items = (shared.common_items - set(log.items)) | here
    model = replace(model, common_items=common_items, publicity=publicity_after(shared, log))
    return reconciled(replace(model, privacy=Privacy(), calibration=Calibration()))


def _architecture_for(shared: Model, log: Log) -> Architecture:
    """Give a clock to a model that was trained without times, if the log has them."""
    architecture = shared.architecture
    if (architecture.preset, architecture.clock) == ("default", "answers") and has_rests(log):
        return architecture.model_copy(update={"clock": "days"})
    return architecture
