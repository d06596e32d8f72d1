import pytest

from ebbtrace_client.weekly import models


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "exports").mkdir()
    return path


@pytest.fixture
def unfitted(monkeypatch, model):
    """Stand a ready model in for each run's fit, where a test is not about the figures."""
    monkeypatch.setattr(models, "fit", lambda log: model)
