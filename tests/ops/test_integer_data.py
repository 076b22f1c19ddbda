"""Data in narrow or unsigned integers gives the slopes that it gives in floats: no rule may wrap around."""

import numpy as np
import pytest
import scipy.special as sp
from numpy.testing import assert_allclose

import minigraph as mg

IN_EITHER = [np.arctan2, np.hypot, np.power, np.logaddexp, sp.xlogy, sp.xlog1py, sp.rel_entr, sp.kl_div, sp.betaln]
IN_THE_SECOND = [sp.jv, sp.yv, sp.iv, sp.kv, sp.ive, sp.kve, sp.yn, sp.kn]


@pytest.mark.filterwarnings("ignore::minigraph.NotFiniteWarning")
@pytest.mark.parametrize("data", [np.uint8([0, 1, 3]), np.int8([-128, 1, 127]), np.array([False, True, True])])
@pytest.mark.parametrize(("f", "order"), [(f, 1) for f in IN_EITHER + IN_THE_SECOND] + [(f, -1) for f in IN_EITHER])
def test_a_rule_takes_integers_as_numbers(f, order, data):
    def total(x, data):
        return np.sum(f(*(data, x)[::order]))

    x = np.array([0.3, 0.6, 0.9])
    for derivative in mg.grad(total), mg.hessian(total), mg.compile(mg.grad(total)):
        assert_allclose(derivative(x, data), derivative(x, data.astype(float)), rtol=1e-6)
