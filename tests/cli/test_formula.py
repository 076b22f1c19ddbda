import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minigraph.cli.formula import read_program
from minigraph.parsing import evaluate


def value(formula, values="x=2 y=3"):
    used = [pair for pair in values.split() if values != "x=2 y=3" or re.search(rf"(?<![a-z]){pair[0]}", formula)]
    program = read_program(formula, used)
    return program.build()[program.result].value


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1 + x^2*y", 13),
        ("-x^2", -4),
        ("x^y^2", 512),
        ("x^-1", 0.5),
        ("x²y − x⁻¹", 11.5),
        ("2x(1 + y)", 16),
        ("½(x − y)²", 0.5),
        ("x·y × 2 ÷ 4", 3),
        ("ln(x) + log y", math.log(6)),
        ("σ(x)", 1 / (1 + math.exp(-2))),
        ("√(x + 2) + np.exp(0)", 3),
        ("e^{x} + π", math.e**2 + math.pi),
        ("log10(50x) + tan(0)", 2),
        ("max(0, x, y) + min(x, y)", 5),
        ("[x + y]*2", 10),
        ("g(x, y) = x*y", 6),
        ("u = x + 1  # a comment\nv = (u\n * y); v/9", 1),
    ],
)
def test_what_people_type(formula, expected):
    assert value(formula) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        ("w₁*lambda", "w1=2 lambda=−1/4", -0.5),
        ("e*ŷ", "e=2 ŷ=3", 6),
        ("∑(Xᵀw)", "X=[[1,2],[3,4]] w=[1,1]", 10),
        ("sum(X, 0)[1] + sum(X, axis=1)[-1]", "X=[[1,2],[3,4]]", 13),
        ("norm(v, 1) + sum(v[1:])", "v=1,-2,3", 7),
        ("sum(concatenate([v, reshape(v, (2,))]))", "v=[1,2]", 6),
        ("w = 5; f = w^2", "", 25),
        ("w = 5; f = w^2", "w=3", 9),
    ],
)
def test_names_lists_and_values(formula, values, expected):
    assert value(formula, values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "message", "marked"),
    [
        ("f = x*rate", "rate has no value", "rate"),
        ("f = x + xx", "Did you mean x*x?", "xx"),
        ("f = sigmod(x)", "Did you mean sigmoid?", "sigmod"),
        ("f = x + sin²(x)", "sin is a function", "sin"),
        ("f = x + * 2", "out of place", "* 2"),
        ("f = (x + 1", "never closed", "(x"),
        ("f = x + 1)", "matches none", ")"),
        ("f = 1/2x", "two ways", "x"),
        ("f = |x|", "abs(x)", "|x"),
        ("f = x'x", "X.T", "'x"),
        (r"f = \log x", "without LaTeX", r"\log"),
        ("f = x.real", "cannot contain", "x.real"),
        ("f = x + exit(x)", "no function exit", "exit"),
        ("f = x; f = 2x", "defined twice", "f = 2x"),
        ("f = x + sum([1, 2] @ [1, 2, 3])", "shapes do not fit", "[1, 2] @"),
    ],
)
def test_a_slip_is_pointed_at(formula, message, marked):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        read_program(formula, ["x=1"])
    _, line, mark = str(error.value).splitlines()
    assert line[mark.index("^") :].startswith(marked)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["x"], "Expected name=value"),
        (["x=abc"], "Expected a number"),
        (["x=1", "x=2"], "two values"),
        (["x=1", "y=2"], "does not use it"),
        (["x=1", "f=2"], "computes f"),
    ],
)
def test_bad_values(values, message):
    with pytest.raises(ValueError, match=message):
        read_program("f = 2x", values)


@pytest.mark.parametrize(
    ("formula", "limit"),
    [
        ("x + " * 6000 + "x", "20,000 characters"),
        ("(" * 31 + "x" + ")" * 31, "30 deep"),
        ("-" * 5000 + "x", "200 operators"),
        ("a = outer(x, x); b = outer(a, a); c = outer(b, b); d = outer(c, c); sum(outer(d, d))", "1,000,000 entries"),
    ],
)
def test_limits_are_stated(formula, limit):
    with pytest.raises(ValueError, match=limit):
        read_program(formula, ["x=[1,2]"])


@given(st.lists(st.sampled_from([*"xv12+-*/^@()[],:;=.<²ᵀ½ ", "sum", "log", "max", "stack", "axis"]), max_size=10))
def test_any_text_gives_a_node_or_a_message(pieces):
    nodes = read_program("f = x*v", ["x=2", "v=[1,2]"]).build()
    try:
        assert evaluate("".join(pieces), nodes).value.dtype in (float, bool)
    except ValueError as error:
        message = str(error)
        assert "^" in message or "one expression" in message


def test_wrt_picks_the_variables():
    nodes = read_program("f = w@x", ["w=[1,2]", "x=[3,4]"]).build(wrt=["w"])
    nodes["f"].backward()
    assert np.array_equal(nodes["w"].grad, [3, 4])
    assert nodes["x"].grad is None
