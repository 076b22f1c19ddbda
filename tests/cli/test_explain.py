import sys

import pytest

from minigraph.cli import main

FORMULA = "z = w*x + b; a = σ(z); L = −(y·ln(a) + (1−y)·ln(1−a))"
VALUES = ["w=0.5", "b=-0.25", "x=2", "y=1"]


@pytest.fixture
def explain(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["minigraph", "explain", *args])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_it_prints_the_derivation_and_saves_each_output(explain, tmp_path):
    status, out, err = explain(FORMULA, *VALUES, "-o", "g.svg", "-o", "g.html", "-o", "g.tex")
    assert (status, err) == (0, "")
    assert "(a − y)·x = −0.3208 × 2 = −0.6416" in out
    for name, start in {"g.svg": "<svg", "g.html": "<!doctype", "g.tex": r"\documentclass"}.items():
        assert (tmp_path / name).read_text("utf-8").startswith(start)


@pytest.mark.parametrize("wrt", [["--wrt", "w,b"], ["--wrt", "w", "--wrt", "b"]])
def test_wrt_makes_the_other_inputs_data(explain, wrt):
    _, out, _ = explain(FORMULA, *VALUES, *wrt)
    assert [f"∂L/∂{name} =" in out for name in "wbxy"] == [True, True, False, False]


def test_blanks_reach_every_output(explain, tmp_path):
    _, out, _ = explain(FORMULA, *VALUES, "--blanks", "-o", "g.svg", "-o", "g.html", "-o", "g.tex")
    for text in [out, *(path.read_text("utf-8") for path in tmp_path.iterdir())]:
        assert "0.25" in text
        assert "0.3208" not in text


def test_steps_are_numbered_files(explain, tmp_path):
    explain("u = 2x; f = u^2", "x=3", "--steps", "-o", "g.svg", "-o", "g.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == [*(f"g-0{k}.svg" for k in range(1, 7)), "g.html"]


def test_the_code_is_printed_or_saved(explain, tmp_path):
    _, out, _ = explain(FORMULA, *VALUES, "--wrt", "w,b", "--code", "-o", "f.py")
    assert out == (tmp_path / "f.py").read_text("utf-8")
    exec(out, names := {})
    assert names["value_and_grad"](w=0.5, b=-0.25, x=2, y=1)[1]["w"] == pytest.approx(-0.6416, abs=1e-4)


def test_latex(explain):
    _, out, _ = explain(FORMULA, *VALUES, "--latex")
    assert r"\frac{\partial L}{\partial a} &= \frac{a - y}{a (1 - a)} = -1.472" in out


def test_a_file_may_hold_the_formula_and_the_values(explain, tmp_path):
    (tmp_path / "loss.txt").write_text("# Rosenbrock\r\nx = 0\r\nf = (1 − x)² + 100(y − x²)²\r\n", "utf-8-sig")
    assert "∂f/∂y = 200(y − x²) = 200" in explain("loss.txt", "y=1")[1]


def test_a_formula_may_start_with_a_minus(explain):
    assert "∂f/∂x = −1/x = −0.5" in explain("-log(x)", "x=2")[1]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["f = x*rate", "x=1"], "rate has no value"),
        (["f = 2x", "x=[1,2]"], "must give one number"),
        (["f = 2x", "x=1", "--wrt", "q"], "'q' is not an input"),
        (["f = 2x", "x=1", "-o", "g.svg", "-o", "g.jpg"], "format of 'g.jpg'"),
        (["f = 2x", "x=1", "-o", "nowhere/g.svg"], "nowhere"),
        (["f = 2x", "x=1", "--steps", "-o", "g.html"], "--steps needs a picture"),
        (["f = 2x", "x=1", "--code", "--latex"], "both say what to print"),
        (["f = 2x", "x=1", "--blanks", "-o", "f.py"], "gives the answers away"),
        (["missing.txt"], "no file 'missing.txt'"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(explain, tmp_path, args, cause):
    status, out, err = explain(*args)
    assert (status, out) == (2, "")
    assert cause in err
    assert not list(tmp_path.iterdir())
