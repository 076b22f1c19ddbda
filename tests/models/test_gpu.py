"""The estimators on CuPy arrays. These need a GPU."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigraph.models import FitWarning, LinearRegression, LogisticRegression

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not cupy.is_available(), reason="there is no GPU")


def sample(rows, classes):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 4))
    y = (X @ rng.standard_normal((4, classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    return X * [1, 1e-3, 1e3, 1] + [0, 0, 0, 2000], y


@pytest.mark.parametrize(
    ("Model", "classes"), [(LinearRegression, 2), (LogisticRegression, 2), (LogisticRegression, 3)]
)
@pytest.mark.parametrize("degree", [1, 2])
def test_the_fit_is_the_hosts_and_predictions_stay_on_the_device(Model, classes, degree):
    (X, y), weights = sample(5001, classes), np.arange(5001) % 3
    on_device = cupy.asarray(X), cupy.asarray(y)
    device, host = Model(degree=degree).fit(*on_device, weights), Model(degree=degree).fit(X, y, weights)
    columns = ["estimate", "std_error"]
    assert_allclose(device.summary().table[columns], host.summary().table[columns], rtol=1e-8)
    assert_allclose(device.predict(on_device[0]).get(), host.predict(X), atol=1e-8)
    assert device.score(*on_device) == pytest.approx(host.score(X, y))


def test_separation_with_labels_that_are_text():
    X, y = sample(5001, 2)
    X[:, 0], labels = (np.arange(5001) % 99 == 0) * y, np.array(["no", "yes"])[y]
    with pytest.warns(FitWarning, match="in part by x0"):
        model = LogisticRegression().fit(cupy.asarray(X), labels)
    assert list(model.predict(cupy.asarray(X))) == list(model.predict(X))


@pytest.mark.parametrize("Model", [LinearRegression, LogisticRegression])
def test_the_data_never_comes_to_the_host(Model):
    X, y = map(cupy.asarray, sample(4_000_000, 2))
    Model().fit(X, y)  # compiling takes memory of its own
    tracemalloc.start()
    try:
        Model().fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < y.nbytes / 4
    finally:
        tracemalloc.stop()
