"""`minigraph demo`: the main job, from one sample's graph to two fitted models."""

from pathlib import Path
from typing import Annotated

import typer
from sklearn.datasets import load_breast_cancer, load_diabetes

import minigraph as mg

from .. import LinearRegression, LogisticRegression

FOLDER = Path("minigraph-demo")
WEIGHTS = {"w1": 0.5, "w2": -0.25, "b": 0.5}


def demo(folder: Annotated[Path, typer.Option("--output", "-o", help="Where the pictures go.")] = FOLDER) -> None:
    """Backpropagate one sample, explain it, check it and draw it. Then fit two models to real data."""
    folder.mkdir(parents=True, exist_ok=True)
    z, a, y, L = _one_sample(*(mg.Node(value, name) for name, value in WEIGHTS.items()))
    L.backward()
    _section("Backprop through one sample of logistic regression", f"∂L/∂z = {z.grad:.4f}\na − y = {(a - y).value:.4f}")
    _section("The derivation", mg.explain(L))
    _section("The numerical check", mg.gradcheck(lambda *weights: _one_sample(*weights)[-1], tuple(WEIGHTS.values())))

    tumours = load_breast_cancer(as_frame=True)
    diagnosis = tumours.target_names[tumours.target]
    model = LogisticRegression().fit(tumours.data[["mean radius", "mean texture", "mean smoothness"]], diagnosis)
    _section("Is a tumour malignant? (Wisconsin breast cancer data)", model.summary())
    patients = load_diabetes(as_frame=True, scaled=False)
    line = LinearRegression().fit(patients.data[["age", "bmi", "bp"]], patients.target)
    _section("How far does diabetes progress in a year? (data of Efron and others)", line.summary())

    picture, image, page = mg.draw(L), folder.resolve() / "graph.svg", folder.resolve() / "graph.html"
    picture.save(image)
    picture.save(page)
    invitation = "the live page: open it in a browser, step through backprop, drag an input, and run gradient descent"
    _section("The files", f"{image}   the graph\n{page}  {invitation}")


def _one_sample(w1: mg.Node, w2: mg.Node, b: mg.Node) -> tuple[mg.Node, ...]:
    x1, x2, y = mg.constant(2, "x1"), mg.constant(3, "x2"), mg.constant(1, "y")
    z = (w1 * x1 + w2 * x2 + b).named("z")
    a = mg.sigmoid(z).named("a")
    return z, a, y, (-(y * mg.log(a) + (1 - y) * mg.log(1 - a))).named("L")


def _section(title: str, body: object) -> None:
    print(f"{title}\n{'─' * len(title)}\n{body}\n")
