import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from numpy.testing import assert_allclose

TUTORIAL = Path(__file__).parent.parent / "examples" / "tutorial.ipynb"


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    notebook = nbformat.read(TUTORIAL, as_version=4)
    inline = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    NotebookClient(notebook, timeout=120).execute(cwd=str(tmp_path_factory.mktemp("tutorial")), env=inline)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_it_runs_without_a_warning(outputs):
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_it_shows_pictures_formulas_tables_and_plots(outputs):
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert {"image/svg+xml", "text/latex", "text/html", "image/png"} <= kinds


def test_every_route_reaches_the_same_fit(outputs):
    printed = "".join(output.get("text", "") + output.get("data", {}).get("text/plain", "") for output in outputs)
    descent, newton, errors = ([*map(float, pair.split())] for pair in re.findall(r"w, b = \[(.*?)\]", printed))
    rows = [re.search(rf"^{term} +(\S+) +(\S+)", printed, re.MULTILINE).groups() for term in ("hours", "intercept")]
    assert_allclose(descent, newton, rtol=1e-4)
    assert_allclose([*map(float, rows[0] + rows[1])], [newton[0], errors[0], newton[1], errors[1]], rtol=1e-3)


def test_the_slip_is_found_and_mended(outputs):
    (found,) = [
        page for output in outputs if "first wrong step" in (page := output.get("data", {}).get("text/html", ""))
    ]
    assert all(words in found for words in ("dZ1 is the first wrong step", "taken at A1, where Z1 was meant", "<svg"))
    assert any(output.get("text", "").startswith("pass: all 7 steps") for output in outputs)
