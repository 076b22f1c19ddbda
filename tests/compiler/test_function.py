"""What `compile` promises about tracing, arguments and results."""

import collections
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from textbook import logistic, sample

import minigraph as mg
from minigraph.compiler.program.plan import plan_over_rows

either_executor = pytest.mark.parametrize("executor", ["numpy", "native"])


def test_it_traces_once_for_each_shape_dtype_and_setting():
    traces = []

    @mg.compile
    def total(x, squared=False):
        traces.append(x.shape)
        return mg.sum(x**2 if squared else x)

    three = np.arange(3.0)
    assert [total(three), total(three + 1), total(three[::-1]), total(three[:2])] == [3, 6, 3, 1]
    assert total(three.astype(np.float32)).dtype == np.float32
    assert total(three, squared=True) == 5
    assert traces == [(3,), (2,), (3,), (3,)]


def test_python_numbers_are_data_that_take_the_dtype_they_meet():
    f = mg.compile(lambda x, k: x * k)
    assert [f(np.float32(2), 3), f(np.float32(2), 0.5)] == [6, 1]
    assert f(np.float32(2), 0.5).dtype == np.float32


def test_arguments_and_results_may_be_nested():
    Pair = collections.namedtuple("Pair", "total label")
    f = mg.compile(lambda p, *, x: {"slopes": mg.grad(lambda p: p["a"] * p["b"][0])(p), "pair": Pair(x.sum(), None)})
    found = f({"a": 2.0, "b": [3.0]}, x=np.array([1, 2]))
    assert found == {"slopes": {"a": 3, "b": [2]}, "pair": (3, None)}
    assert isinstance(found["pair"], Pair)


@either_executor
def test_results_share_no_memory(executor):
    f = mg.compile(lambda x: (x, x[1:], x + 1, x + 1, np.ones(2), mg.broadcast_to(x[0], 3)), executor)
    x = np.zeros(20)
    for _ in range(3):
        results = f(x)
        assert [r.max() for r in results] == [0, 0, 1, 1, 1, 0]
        for k, result in enumerate(results):
            result[...] = 10 + k
        assert [r.max() for r in (x, *results)] == [0, 10, 11, 12, 13, 14, 15]


@pytest.mark.parametrize("bad", [np.array(["a"]), np.array([1j]), np.ma.masked_array([1.0], [True])])
def test_data_that_is_not_real_numbers_is_refused(bad):
    with pytest.raises(TypeError, match=r"text|complex|mask"):
        mg.compile(mg.sum)(bad)


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match=r"\(5, 3\).*\(4,\)"):
        mg.compile(lambda X, w: X @ w)(np.ones((5, 3)), np.ones(4))


def test_it_nests_inside_grad_and_itself():
    cube = mg.compile(lambda x: x**3)
    assert mg.grad(cube)(2.0) == mg.compile(mg.grad(cube))(2.0) == 12
    assert mg.grad(lambda w: mg.compile(lambda x: w * x)(3.0))(2.0) == 3
    assert mg.compile(lambda w: mg.compile(lambda x: w * x)(3.0))(2.0) == 6


def test_it_pickles():
    f = pickle.loads(pickle.dumps(mg.compile(logistic)))
    assert_allclose(f(*sample(20, 2)), logistic(*sample(20, 2)))


@either_executor
def test_one_warning_names_where_a_nan_began(executor):
    f = mg.compile(mg.value_and_grad(lambda w, x: mg.sum(mg.log(w * x))), executor)
    x = np.ones(100)
    for _ in range(2):
        f(1.0, x)
    with pytest.warns(mg.NotFiniteWarning, match="began at log") as caught:
        value, _ = f(-1.0, x)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert np.isnan(value)


@either_executor
def test_the_textbook_loss_is_right_where_it_saturates(executor):
    w, X, y = sample(1001, 3)
    z = X @ (w * 1e4)
    value, slope = mg.compile(mg.value_and_grad(logistic), executor)(w * 1e4, X, y)
    assert_allclose(value, np.logaddexp(0, (1 - 2 * y) * z).mean(), rtol=1e-13)
    assert_allclose(slope, X.T @ (np.exp(-np.logaddexp(0, -z)) - y) / len(y), rtol=1e-12)


@either_executor
def test_cost_gradient_and_hessian_share_one_pass_and_need_little_memory(executor):
    f = mg.compile(lambda *args: (mg.value_and_grad(logistic)(*args), mg.hessian(logistic)(*args)), executor)
    w, X, y = sample(3_000_000, 8)
    f(w, X, y)
    tracemalloc.start()
    f(w, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10
    assert f.executor == (executor, "it was asked for")
    assert len(plan_over_rows(f._latest.runner.program).passes) == 1


def test_work_moves_to_native_code_once_that_repays_compiling():
    f, args = mg.compile(mg.value_and_grad(logistic)), sample(100, 2)
    before = f(*args)
    assert f.executor == ("numpy", "the work so far would not repay compiling")
    for _ in range(1000):
        after = f(*args)
    assert f.executor == ("native", "the work repays compiling")
    assert_allclose(np.hstack(after), np.hstack(before), rtol=1e-14)


def test_the_executor_says_what_it_calls_out_for():
    cube_root = mg.Elementwise("cube_root", lambda x: np.cbrt(x), lambda out, x: 1 / (3 * out**2))
    f = mg.compile(lambda x: mg.sum(cube_root(x)), "native")
    assert f(np.full(100, 8.0)) == 200
    assert str(f.executor) == "native: it was asked for; it calls out for cube_root"


def test_without_llvm_numpy_serves(monkeypatch):
    monkeypatch.setattr("minigraph.compiler.executors.runner.has_llvm", lambda: False)
    f = mg.compile(mg.sum)
    assert f(np.ones(10**6)) == 10**6
    assert "`fast` extra" in f.executor.reason
    with pytest.raises(ImportError, match="`fast` extra"):
        mg.compile(mg.sum, "native")(np.ones(3))


@either_executor
def test_the_layout_may_change_from_call_to_call(executor, tmp_path):
    f = mg.compile(mg.value_and_grad(logistic), executor)
    w, X, y = sample(203, 6)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = np.hstack(f(w, X, y))
    for same in (
        X,
        np.asfortranarray(X),
        X,
        mapped,
        np.repeat(X, 2, 1)[:, ::2],
        X.astype(">f8"),
        pd.DataFrame(X).to_numpy(),
    ):
        assert_allclose(np.hstack(f(w[::-1].copy()[::-1], same, y)), expected, rtol=1e-13)
    assert_array_equal(X, mapped)
