import contextlib
import gc
import json
import logging
import os
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import ebbtrace
from checked_kernels import check_bounds
from district import District
from ebbtrace.cli.main import main
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.progress import logger

if "PYTEST_XDIST_WORKER" in os.environ:
    # A worker has at most one core. Spare threads would spin, and slow the other workers.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

LONGEST = (
    *("test_devices_together.py", "test_ray.py", "test_deployment.py"),
    *("test_simulate.py", "test_stored.py"),
)


def pytest_collection_modifyitems(items):
    # A long file that began last would leave the other workers idle.
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_collection_finish():
    # The collector would otherwise walk all that was imported, again and again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def cohort():
    return ebbtrace.generate_cohort(learners=60, concepts=4, answers=30, schools=3, seed=1)


@pytest.fixture(scope="session")
def model(cohort):
    return ebbtrace.fit(cohort.log)


@pytest.fixture(scope="session")
def forgetful(model):
    """That model as if its data had supported everything, with marked transfer and forgetting."""
    sure = Support(supported=True, reasons=["It beats its controls."])
    linked = replace(model, vector=model.vector.clone())
    linked.parameters["cross_transfer"].fill_(-3)
    linked.parameters["forgetting"].fill_(-3.5)
    # As a model that was fitted elsewhere, it is not fitted again for last week's figures.
    readout = model.readout.model_copy(update={"fitted_to": ""})
    return replace(linked, verdict=Verdict(forgetting=sure, transfer=sure), readout=readout)


@pytest.fixture
def checked_bounds(monkeypatch):
    """Run the CPU's kernels uncompiled, and raise IndexError for a place outside an array."""
    check_bounds(monkeypatch)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The `ebbtrace` command, run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for setting in ("handlers", "level", "propagate"):
        monkeypatch.setattr(logger, setting, getattr(logger, setting))

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return json.loads(printed.out) if "--json" in arguments and not status else printed

    yield command
    logger.setLevel(logging.NOTSET)


def outside_data(name):
    path = Path(__file__).parents[2] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"Real logs and test vectors are not in the project, and {path} is absent")
    return path


@pytest.fixture(scope="session")
def vdaf_vectors():
    return outside_data("vdaf-08")


@pytest.fixture(scope="session")
def forget_se():
    return outside_data("forget_se.csv")


@pytest.fixture(scope="session")
def lkt():
    return outside_data("lkt_cloze.csv")


@pytest.fixture
def district(run):
    with contextlib.closing(District(run)) as district:
        yield district
