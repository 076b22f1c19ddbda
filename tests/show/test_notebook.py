"""What a real Jupyter kernel sends for each thing that shows itself."""

import os

import nbformat
import pytest
from nbclient import NotebookClient

SETUP = "import minigraph as mg; L = mg.log(mg.sigmoid(mg.Node(0.5, 'z'))).named('L')"
KINDS = {
    "mg.draw(L)": "image/svg+xml text/html",
    "mg.draw(L, blanks=True)": "image/svg+xml",
    "mg.explain(L)": "text/latex",
    "mg.gradcheck(mg.sin, 1.0).plot()": "image/png",
    "mg.minimize(lambda x: x @ x, [1, 2]).plot()": "image/png",
    "figure = mg.gradcheck(mg.sin, 1.0).plot()": "image/png",
}


@pytest.fixture(scope="module")
def outputs():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in (SETUP, *KINDS)])
    inline = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    NotebookClient(notebook, timeout=120).execute(env=inline)
    return {cell.source: cell.outputs for cell in notebook.cells}


@pytest.mark.parametrize(("source", "kind"), KINDS.items())
def test_it_shows_inline_and_once(outputs, source, kind):
    assert [set(output.get("data", ())) for output in outputs[source]] == [{"text/plain", *kind.split()}]
