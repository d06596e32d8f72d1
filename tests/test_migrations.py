"""What is stored today opens in a release that has more parameters."""

import numpy as np
import pytest
import torch

import ebbtrace
from ebbtrace.model import parameters
from ebbtrace.model.parameters import Block
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_server.training.run_record import Run
from stored_samples import FORMAT_1

FOLDER = FederationFolder(FORMAT_1 / "mid-run" / "district")


@pytest.fixture
def later_release(monkeypatch):
    def add_blocks():
        since = parameters.format_version() + 1
        new = {
            "novelty": Block("shared", 3.0, since=since, before=-9),
            "novelty_by_concept": Block("concept", since=since),
        }
        monkeypatch.setitem(parameters._PRESETS, "default", new | parameters._PRESETS["default"])

    return add_blocks


def test_a_model_gains_the_blocks_that_it_lacks(later_release, tmp_path):
    path = FORMAT_1 / "models" / "default.ebb"
    before = ebbtrace.load_model(path).parameters
    later_release()
    ebbtrace.save_model(ebbtrace.load_model(path), tmp_path / "again.ebb")
    after = dict(ebbtrace.load_model(tmp_path / "again.ebb").parameters)
    assert (after.pop("novelty"), after.pop("novelty_by_concept").abs().max()) == (-9, 0)
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_a_checkpoint_names_its_tensors_and_takes_the_same_step_with_more(later_release, tmp_path):
    def stepped(path):
        invitation = FOLDER.invitation()
        coordinator = Coordinator(invitation.curriculum, invitation.terms, "0", seed=0)
        coordinator.progress = Run.read(path).progress()
        assert coordinator.progress.adam.step > 0
        coordinator.apply(Sum(np.zeros(coordinator.update_size), 3, 0.1))
        return dict(coordinator.layout.unpack(coordinator.progress.adam.vector))

    record = Run.read(FOLDER.run_file)
    assert {"vector/forgetting", "mean/start", "covariance/shared"} < set(record.tensors)
    record.write(tmp_path / "run.json")
    before = stepped(FOLDER.run_file)
    later_release()
    # Held at its centre, a new block has no gradient, and so cannot steer the others.
    parameters._PRESETS["default"]["novelty"] = Block("shared", since=parameters.format_version())
    for path in (FOLDER.run_file, tmp_path / "run.json"):
        after = stepped(path)
        torch.testing.assert_close({name: after[name] for name in before}, before)
