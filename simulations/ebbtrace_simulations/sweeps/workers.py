"""Choosing where a sweep's trainings run."""

from collections.abc import Generator, Mapping
from functools import partial

from ebbtrace.engine.choice import named_engine
from ebbtrace.training.fitting import usable_device
from ebbtrace_simulations.federation.experiment import Rows
from ebbtrace_simulations.federation.parallel import in_processes, workers_for
from ebbtrace_simulations.sweeps.cluster import finished_on_cluster, has_cluster
from ebbtrace_simulations.sweeps.work import Work, scores_of


def finished(
    works: Mapping[str, Work], workers: int | None, device: str
) -> Generator[tuple[str, Rows], None, None]:
    """Give each work's key and scores as soon as it is done. One worker is this process."""
    engine, on_cpu = named_engine.get(), usable_device(device).type == "cpu"
    if workers is None and on_cpu and has_cluster():
        return finished_on_cluster(works, engine)
    answers = max(len(w.material.answers) * (w.job.settings.folds or 1) for w in works.values())
    jobs = {key: partial(scores_of, work, device, engine=engine) for key, work in works.items()}
    # A GPU is fed by this process alone.
    return in_processes(jobs, workers or (workers_for(answers) if on_cpu else 1))
