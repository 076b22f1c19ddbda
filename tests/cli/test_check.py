"""`minigraph check`, run through the command's own entry point."""

import sys

import matplotlib.pyplot as plt
import pytest

from minigraph.cli import main

LOSS = ["z = w*x + b; a = sigmoid(z); L = -(y*log(a) + (1-y)*log(1-a))", "w=0.5", "x=2", "b=-0.25", "y=1"]


@pytest.fixture
def check(monkeypatch, capsys, tmp_path):
    def run(*args):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["minigraph", "check", *args])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["a = sigmoid(z)", "z=0.75", "--claim", "z: a*(1-a)"], 0, "digits"),
        (["a = sigmoid(z)", "z=0.75", "--claim", "z: a*(a-1)"], 1, "The sign is flipped.\n  ∂a/∂z"),
        ([*LOSS, "--claim", "z: a - y"], 0, "pass"),
        ([*LOSS, "--claim", "dw = (a - y)*x"], 0, "pass"),
        ([*LOSS, "--claim", "∂L/∂a = (a − y)/(a(1 − a))"], 0, "pass"),
        ([*LOSS, "--claim", "b: a - y", "--claim", "w: a - y"], 1, "dw: The factor x was left out"),
        ([*LOSS, "--claim", "dz = y - a", "--claim", "dw = dz*x"], 1, "dw  follows from the slip in dz"),
        ([*LOSS, "--claim", "dz = a - y", "--claim", "dw = dL/dz * x"], 0, "all 2 steps are right"),
        ([*LOSS, "--claim", "dz = a - 1", "--claim", "db = a - 1"], 1, "but not with y = 0"),
        ([*LOSS, "--claim", "dz = y*(a - 1) - (1 - y)*a"], 1, "but not with y = 0"),
        ([*LOSS, "--claim", "dw = dz*x"], 0, "pass"),
        ([*LOSS, "--claim", "dw = dw"], 2, "dw has no value"),
        ([*LOSS, "--claim", "dw = 1", "--claim", "w: 2"], 2, "two claims about w"),
        (["f = x^2", "x=2", "--claim", "dx = x^2"], 1, "right number here, but not at x = "),
        (["f = x^2", "x=1", "--claim", "dx = 2x^2"], 1, "but not at"),
        (["f = w*x", "w=3", "x=1", "--claim", "dw = x^2"], 1, "but not at"),
        (["f = x^2", "x=2", "--claim", "dx = sqrt(16)"], 0, "pass"),
        (["f = x^n", "x=-2", "n=3", "--claim", "dx = n*x^(n-1)"], 0, "pass"),
        (["f = x^n", "x=-2", "n=3", "--claim", "dx = -6x"], 1, "but not at x = "),
        (["p = softmax(z); L = -sum(y*log(p))", "z=[1,2,0]", "y=[0,1,0]", "--claim", "z: p - y"], 0, "pass"),
        (["p = softmax(z); L = -sum(y*log(p))", "z=[1,2,0]", "y=[0,1,0]", "--claim", "z: p - [0,1,0]"], 1, "labels"),
        (["L = sum(w*x)/m", "w=2", "x=[1,2,4]", "m=3", "--claim", "w: mean(x)"], 0, "pass"),
        (["w*x", "w=2", "x=[1,2]", "--claim", "w: x", "--claim", "x: 1"], 1, "∂f/∂x: fail"),
        (["f = abs(x)", "x=[-2,3]", "--claim", "x: sign(x)"], 0, "pass"),
        (["f = relu(x)", "x=[-2,3]", "--claim", "x: step(x)"], 0, "pass"),
        (LOSS, 0, "Backprop agrees"),
        (["-log(x)", "x=2", "--claim", "x: -1/x"], 0, "pass"),
        (["mean(x^2)", "x=[1,2,3]", "--claim", "x: 2x"], 1, "1/3 is missing"),
        (["sum(x)", "x=[1,2,3]", "--claim", "x: 1"], 0, "pass"),
        (["sin(x)", "x=[1,2,3]", "--claim", "x: cos(x)"], 0, "pass"),
        (["abs(x)", "x=0", "--claim", "x: 0"], 3, "kink"),
        (["abs(x) + y", "x=0", "y=1", "--claim", "x: 0", "--claim", "y: 2"], 1, "kink"),
        (["log(x)", "x=-1", "--claim", "x: 1/x"], 3, "outside its domain"),
        (["x^2", "x=1", "--claim", "q: 1"], 2, "about 'q', but f is made of x"),
        (["x^2", "x=1", "--claim", "2x"], 2, "a name and the slope"),
        (["x^2", "x=1", "--claim", "x: 2q"], 2, "q has no value"),
        (["x^2", "x=1", "--claim", "x: open(x)"], 2, "no function open"),
        (["x^2", "x=nan"], 2, "must be finite"),
        (["x^2"], 2, "x has no value"),
        (["1 + 2"], 2, "no input"),
        (["x^2", "x=1", "--plot", "v.doc"], 2, "format"),
    ],
)
def test_status_and_words(check, args, status, words):
    code, text = check(*args)
    assert code == status
    assert words in text


def test_plot(check, tmp_path):
    assert check("exp(x)", "x=1", "--claim", "x: 2.718", "--plot", "v.png")[0] == 1
    plt.close("all")
    assert (tmp_path / "v.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_of_several_claims(check, tmp_path):
    assert check(*LOSS, "--claim", "dz = a - y", "--claim", "dw = dz", "--plot", "v.svg")[0] == 1
    plt.close("all")
    assert "∂L/∂w" in (tmp_path / "v.svg").read_text("utf-8")
