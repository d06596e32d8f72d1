"""The example notebook, run in a real Jupyter kernel."""

import base64
import io
from pathlib import Path

import nbformat
import pytest
from matplotlib.image import imread
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples" / "study.ipynb"


@pytest.fixture
def notebook():
    return nbformat.read(NOTEBOOK, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_stored_without_outputs(notebook):
    assert [cell.id for cell in code_cells(notebook) if cell.outputs or cell.execution_count] == []


def test_it_shows_tables_and_pictures(notebook, tmp_path, monkeypatch):
    # The developer's own kernels, startup files and history stay out of it.
    for setting in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(setting, str(tmp_path / setting))
    folder = tmp_path / "study"
    folder.mkdir()

    NotebookClient(notebook, timeout=600).execute(cwd=folder)

    shown = {
        cell.id: output.data
        for cell in code_cells(notebook)
        for output in cell.outputs
        if output.output_type == "execute_result"
    }
    tables = {
        "generate": ["learner", "correct"],
        "fit": ["forgetting", "transfer"],
        "intervals": ["concept 4", "low", "high", "fitted", "true"],
        "compare": ["ode", "bkt", "RunningMean"],
        "sweep": ["epsilon", "alone", "private", "federated", "central"],
    }
    for cell, words in tables.items():
        page = shown[cell]["text/html"]
        assert [word for word in ["<table", *words] if word not in page] == [], cell
        assert "NaN" not in page, cell
    for cell in ("forgetting", "transfer"):
        red, _, blue, _ = imread(io.BytesIO(base64.b64decode(shown[cell]["image/png"]))).T
        # Only what the verdict supports is drawn in blue.
        assert (blue - red > 0.3).any(), cell
    assert list(folder.iterdir()) == []
