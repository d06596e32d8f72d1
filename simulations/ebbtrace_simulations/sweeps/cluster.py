"""Running a sweep's trainings on a Ray cluster that the user has named. None is ever started."""

import logging
import os
import socket
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from ebbtrace.choices import EngineName
from ebbtrace.errors import InputError, RunError
from ebbtrace.progress import logger
from ebbtrace_simulations.federation.averaging import AnyStrategy
from ebbtrace_simulations.federation.experiment import Rows
from ebbtrace_simulations.federation.ray_process import SWITCHES, require_ray
from ebbtrace_simulations.federation.settings import Material
from ebbtrace_simulations.sweeps.grid import Job
from ebbtrace_simulations.sweeps.store import code_digest
from ebbtrace_simulations.sweeps.work import Work, scores_of

_INSTEAD = "To stay on this machine, give --workers."
_PATIENCE = 10
"""The seconds in which a cluster's head must take a connection."""


def has_cluster() -> bool:
    # For the address `local`, Ray would start a cluster of its own.
    return _is_connected() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def finished_on_cluster(
    works: Mapping[str, Work], engine: EngineName | None
) -> Generator[tuple[str, Rows], None, None]:
    with _connected() as ray:
        materials = {id(work.material): work.material for work in works.values()}
        stored = {each: ray.put(material) for each, material in materials.items()}
        train, code = ray.remote(num_cpus=1)(_train).remote, code_digest()
        running = {
            train(job, stored[id(material)], strategy, engine, code): key
            for key, (job, material, strategy) in works.items()
        }
        try:
            while running:
                (task,), _ = ray.wait(list(running))
                yield running.pop(task), ray.get(task)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), InputError):
                raise cause from None
            raise RunError(f"A training failed on the Ray cluster. {_INSTEAD}\n{error}") from error
        finally:
            for task in running:
                ray.cancel(task, force=True)


def _is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def _connected() -> Iterator[Any]:
    """Use the user's own connection and leave it open, or else make one for the while."""
    notice = "The trainings run on %s, and the log is sent to its nodes. %s"
    if _is_connected():
        logger.warning(notice, "the Ray cluster that this process has joined", _INSTEAD)
        yield sys.modules["ray"]
        return
    require_ray()
    address = os.environ["RAY_ADDRESS"]
    logger.warning(notice, f"the Ray cluster at {address} (RAY_ADDRESS)", _INSTEAD)
    os.environ.update(SWITCHES)
    try:
        # Ray itself would try a dead address for minutes.
        if (place := urlsplit(f"//{address.removeprefix('ray://')}")).port:
            socket.create_connection((place.hostname, place.port), _PATIENCE).close()
        import ray

        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}. Correct or unset RAY_ADDRESS. {_INSTEAD}"
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _train(
    job: Job, material: Material, strategy: AnyStrategy | None, engine: EngineName | None, code: str
) -> Rows:
    # Its scores would be filed as those of the sweep's own code.
    if code_digest() != code:
        raise InputError(
            "A node of the Ray cluster has another version of ebbtrace or of its libraries. "
            f"Install the same on each. {_INSTEAD}"
        )
    return scores_of(Work(job, material, strategy), "cpu", engine=engine)
