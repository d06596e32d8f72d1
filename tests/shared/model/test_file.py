import pytest
import torch

import ebbtrace
from ebbtrace.model import file as model_file
from ebbtrace.storage.outputs import replacing
from problems import ARCHITECTURES, random_model


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_round_trip(name, tmp_path):
    model = random_model(ARCHITECTURES[name], dtype=torch.float32).including(("=1+1", "Größe"))
    ebbtrace.save_model(model, tmp_path / "m.ebb")
    loaded = ebbtrace.load_model(tmp_path / "m.ebb")
    assert torch.equal(loaded.vector, model.vector)
    assert (loaded.curriculum, loaded.architecture) == (model.curriculum, model.architecture)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"learner,concept,correct\n",
        lambda data: data[:-5],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b"semi-implicit", b"semi-explicit"),
        lambda data: data.replace(b'"ebbtrace"', b'"anything"'),
    ],
)
def test_damage_is_named(damage, model, tmp_path):
    path = tmp_path / "m.ebb"
    ebbtrace.save_model(model, path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(
        ebbtrace.InputError, match=r"m\.ebb is not an ebbtrace model, or is damaged"
    ):
        ebbtrace.load_model(path)


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "format_version", lambda: 99)
        ebbtrace.save_model(model, tmp_path / "m.ebb")
    with pytest.raises(ebbtrace.InputError, match=r"version 99.*Upgrade"):
        ebbtrace.load_model(tmp_path / "m.ebb")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with replacing(tmp_path / "out") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
