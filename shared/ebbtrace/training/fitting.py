"""Training a model centrally, on a whole log."""

import math
from dataclasses import replace
from typing import TypedDict, Unpack

import torch

from ebbtrace.choices import Clock, EngineName, Preset, ReadOptions, SchemeName
from ebbtrace.curricula.file import read_curriculum
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import encode, has_rests
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.lessons.calibration import with_readout
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log, refuse_only_study
from ebbtrace.logs.matching import links_in, spelt_as
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.logs.split import training_rows
from ebbtrace.model.architecture import Architecture, choose_architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model, common
from ebbtrace.model.parameters import Kind
from ebbtrace.model.transfer import reconciled
from ebbtrace.progress import logger
from ebbtrace.training.controls import judge
from ebbtrace.training.counting import publicity_of
from ebbtrace.training.first_day import leaning
from ebbtrace.training.loop import Schedule, train
from ebbtrace.training.objective import Prior
from ebbtrace.training.prior_search import Ladder, loosen
from ebbtrace.training.uncertainty import intervals_of

_SCHEDULES = {
    "default": Schedule(),
    "paper": Schedule(epochs=25, least_steps=200, most_answers=math.inf),
}
STEPS_FOR_RATES = 250
"""Forgetting rates go on moving long after the forecasts have settled."""

_ANSWERS_FOR_A_GPU = 1_000_000
_SMALL_LOG = 50_000
"""With fewer answers, concepts' own values and the correction may need a tighter prior."""


class _Options(TypedDict, total=False):
    epochs: int | None
    device: str
    first: Model
    """A model that holds no data. A log of few learners leans to it."""


@on_engine
def fit(
    log: LogSource,
    *,
    curriculum: TableSource | None = None,
    preset: Preset = "default",
    scheme: SchemeName | None = None,
    clock: Clock | None = None,
    bound: float | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    engine: EngineName | None = None,
    **reading: Unpack[ReadOptions],
) -> Model:
    """Train a model on `log`, and judge whether the log supports its parameters.

    Rows that a `split` column marks `test` are left out.
    `curriculum` is a table of concepts whose `prerequisites` limit which can transfer to which.
    If it names quizzes, it also gives them their topics.
    `preset` is our `default` model, or the `paper`'s as it was published.
    `scheme` is how the ODE is stepped. It defaults to the preset's own.
    `clock` is what forgetting runs on: `days`, `log-hours`, or `answers` for a log without times.
    `bound` is the most that the network may add to a logit, and 0 leaves the network out.
    `epochs` is the number of passes over the log, in place of the preset's schedule.
    `seed` fixes every random draw, and `device` is a torch device, such as `cuda`.
    `engine` is `reference` for the plain torch definition, or `fused` for the compiled kernels.
    The other keywords say how to read the log, as for `read_log`.
    """
    answers, names = with_curriculum(training_rows(read_log(log, **reading)), curriculum)
    architecture = choose_architecture(has_rests(answers), preset, scheme, clock, bound)
    warn_if_too_small(usable_device(device), answers)
    return fit_whole(answers, names, architecture, seed, epochs=epochs, device=device)


@keeping_cores()
def fit_whole(
    log: Log,
    curriculum: Curriculum,
    architecture: Architecture,
    seed: int,
    description: str = "Fitting",
    **options: Unpack[_Options],
) -> Model:
    """Fit a model with its verdict, intervals and readout. A table's concepts count as public."""
    model = fit_log(
        log, curriculum, architecture, seed, verdict=True, description=description, **options
    )
    listed = replace(model, publicity=model.publicity.listing(curriculum.stated.concepts))
    return with_readout(listed, log, seed).with_intervals(model.intervals)


@keeping_cores()
def fit_log(
    log: Log,
    curriculum: Curriculum,
    architecture: Architecture,
    seed: int,
    *,
    epochs: int | None = None,
    device: str = "cpu",
    verdict: bool = False,
    description: str | None = None,
    first: Model | None = None,
) -> Model:
    refuse_only_study(log)
    schedule = _SCHEDULES[architecture.preset]
    if architecture.clock == "days":
        schedule = replace(schedule, least_steps=STEPS_FOR_RATES)
    if epochs is not None:
        if epochs < 1:
            raise InputError(f"--epochs must be at least 1, not {epochs}.")
        schedule = replace(schedule, epochs=epochs, least_steps=1, most_answers=math.inf)
    model = Model.untrained(curriculum, architecture, seed)
    model = replace(model, vector=model.vector.to(usable_device(device)))
    histories = encode(log, curriculum, architecture.clock)
    if verdict:
        model = replace(model, verdict=judge(model, histories, seed))
    learners = histories.learners_by_item(len(curriculum.items))
    prior = Prior.default(model, learners)
    if first:
        model, prior = leaning(model, prior, first, histories.learners)
    if len(histories) < _SMALL_LOG and architecture.preset == "default" and epochs is None:
        prior = loosen(model, histories, prior, _ladders(model), seed)
    model = train(model, histories, prior, schedule, seed, description)
    model = replace(model, vector=model.vector.cpu(), publicity=publicity_of(log, curriculum))
    model = reconciled(replace(model, common_items=common(curriculum.items, learners)))
    return model.with_intervals(intervals_of(model, histories, prior, seed) if verdict else None)


def _ladders(model: Model) -> list[Ladder]:
    def ladder(*kinds: Kind) -> Ladder:
        factors = model.layout.spread(lambda block: 4 if block.kind in kinds else 1)
        return Ladder(factors.to(model.vector), rungs=2)

    own = ladder("concept", "factor")
    return [own, ladder("network")] if model.architecture.bound else [own]


def curriculum_for(log: Log) -> Curriculum:
    return Curriculum(concepts=log.concepts, items=log.items).linking(links_in(log))


def with_curriculum(log: Log, source: TableSource | None) -> tuple[Log, Curriculum]:
    """Take the curriculum from a table that covers the log's concepts, and respell those."""
    if source is None:
        return log, curriculum_for(log)
    curriculum = read_curriculum(source)
    log = spelt_as(log, curriculum)
    if missing := sorted(set(log.concepts) - set(curriculum.concepts)):
        raise InputError(
            f"The curriculum lacks {len(missing)} of the log's concepts, such as {missing[0]!r}. "
            "Add a row for each, as `ebbtrace curriculum --extend` does."
        )
    return log, curriculum.including((), log.items).linking(links_in(log))


def warn_if_too_small(device: torch.device, log: Log) -> None:
    if device.type == "cuda" and len(log) < _ANSWERS_FOR_A_GPU:
        logger.warning(
            "This log has %s answers. Below about %s a GPU gains little or nothing, "
            "so --device cpu may well be faster.",
            *(f"{count:,}" for count in (len(log), _ANSWERS_FOR_A_GPU)),
        )


def usable_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Torch cannot use the device {name!r} here. Try --device cpu.") from error
