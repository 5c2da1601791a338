"""The example notebook runs in Jupyter's own kernel, on a tiny model."""

import json

import nbformat
from nbclient import NotebookClient

import tiny
from depthcal.records import shipped

FINDINGS = """
import json
print(json.dumps([methods.loc["agreement", "n"].item(), checked["n"].tolist(), calibrator.method]))
"""


def test_it_goes_from_a_loaded_model_to_a_checked_calibrator(tmp_path):
    notebook = nbformat.read(shipped.ROOT / "docs" / "example.ipynb", as_version=4)
    settings, measure, figure, *_ = [cell for cell in notebook.cells if cell.cell_type == "code"]
    settings.source = f"MODEL = {str(tiny.save(tmp_path / 't5', 't5'))!r}\nQUESTIONS = 40"
    notebook.cells.append(nbformat.v4.new_code_cell(FINDINGS))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    assert "<table" in measure.outputs[-1].data["text/html"]
    assert figure.outputs[-1].data["application/vnd.plotly.v1+json"]["data"]
    assert json.loads(notebook.cells[-1].outputs[0].text) == [80, [40, 40], "agreement"]
    assert json.loads((tmp_path / "calibrator.json").read_text())["method"] == "agreement"
