"""The page that `fit --report` writes. It needs no other file, no network and no script."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

import minigraph as mg

from .. import LogisticRegression
from ..summary import printable
from .files import replacing
from .sample import Sample
from .saved import Estimator

MAX_CURVES = 6
MAX_GRAPH_ENTRIES = 1_000_000  # the graph holds the design of its rows
Plot = Callable[..., Any]


def write_report(model: Estimator, sample: Sample, source: str, path: Path) -> None:
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
    rows = min(MAX_GRAPH_ENTRIES // len(model.terms_), len(sample.y))
    page = template.render(
        target=printable(str(sample.y.name)),
        source=printable(source),
        notes=sample.notes,
        summary=model.summary().to_html(),
        plots=[(printable(caption), _image(plot)) for caption, plot in _plots(model, sample)],
        graph=mg.draw(model.cost_graph(sample.X.iloc[:rows], sample.y.iloc[:rows])).svg(),
        graph_rows=rows if rows < len(sample.y) else None,
    )
    with replacing(path) as file:
        file.write(page.encode())


def _plots(model: Estimator, sample: Sample) -> Iterator[tuple[str, Plot]]:
    X, y = sample.X, sample.y
    variety = X.select_dtypes("number").iloc[:: 1 + len(X) // 1000].nunique().clip(upper=10)
    numeric = list(variety[variety > 1].sort_values(ascending=False, kind="stable").index)  # continuous ones first
    for name in numeric[:MAX_CURVES]:
        yield f"The fit along {name}", partial(model.plot_fit, X, y, name)
    if isinstance(model, LogisticRegression) and len(numeric) > 1:
        yield "The decision boundary", partial(model.plot_boundary, X, y, numeric[:2])
    yield "Residuals", partial(model.plot_residuals, X, y)
    if len(model.costs_) > 2:
        yield "The cost by iteration", model.plot_cost


def _image(plot: Plot) -> str:
    """The plot as SVG in base 64. Its text is left to the browser, which has fonts for every script."""
    figure, image = Figure(figsize=(5.4, 3.8), layout="constrained"), io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "minigraph"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support|constrained_layout")
        ax = figure.subplots()
        ax.locator_params(axis="x", nbins=6)  # long numbers would collide
        plot(ax=ax)
        for points in [*ax.collections, *ax.lines]:
            points.set_rasterized(True)  # thousands of them would take megabytes as shapes
        figure.savefig(image, format="svg", dpi=180, metadata={"Date": None})
    return b64encode(image.getvalue()).decode()
