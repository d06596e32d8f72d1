"""One of a sweep's trainings, as any process runs it."""

from dataclasses import asdict
from typing import NamedTuple

from ebbtrace.choices import EngineName
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.progress import untracked
from ebbtrace_simulations.federation.averaging import AnyStrategy
from ebbtrace_simulations.federation.experiment import Experiment, Rows
from ebbtrace_simulations.federation.settings import Material, Settings
from ebbtrace_simulations.sweeps.grid import Job


class Work(NamedTuple):
    job: Job
    material: Material
    strategy: AnyStrategy | None


@on_engine
@keeping_cores()
def scores_of(work: Work, device: str, *, engine: EngineName | None) -> Rows:
    job = work.job
    run = Experiment(work.material, job.settings, device, only_last=True)
    arguments = () if work.strategy is None else (job.strategy, work.strategy)
    try:
        scores: Rows = untracked().run(getattr(run, f"score_{job.way}"), *arguments)
    except InputError as error:
        own = (
            f"{name} = {value}"
            for name, value in asdict(job.settings).items()
            if name == "seed" or value != getattr(Settings, name)
        )
        raise InputError(
            f"In the {job.strategy or job.way} training with {', '.join(own)}: {error}"
        ) from error
    return scores
