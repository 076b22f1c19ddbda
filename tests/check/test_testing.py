"""`minigraph.testing`, as a user's test suite would use it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minigraph as mg
from minigraph.testing import arrays, assert_gradients, broadcastable, inputs_of, shapes


def test_one_line_searches_shapes_and_values():
    seen = set()

    def f(x):
        seen.add(np.shape(x))
        return np.sum(np.sin(x))

    assert_gradients(f, arrays(shapes(max_dims=2, max_side=2)), np.cos)
    assert seen >= {(), (2,), (1, 2), (2, 2)}


def test_a_failure_shrinks_to_the_simplest_point():
    with pytest.raises(AssertionError, match=r"(?s)sign is flipped.*at x = array\(-1\.\)"):
        assert_gradients(lambda x: np.sum(np.abs(x)), grad=np.ones_like)


def test_a_forgotten_unbroadcast_is_found():
    with pytest.raises(AssertionError, match=r"A sum over its axis 0 is missing"):
        assert_gradients(lambda a, b: np.sum(a * b), broadcastable(2), lambda a, b: (b + 0 * a, a + 0 * b))


def test_strategies_mix_with_fixed_values():
    with pytest.raises(AssertionError, match=r"at x = \{'w': array\(\[0\., 0\.\]\), 'b': 2\.0\}"):
        assert_gradients(lambda w, b: mg.sum(w.detach()) * b, {"w": arrays(2), "b": 2.0})


def test_an_op_is_searched_over_its_own_domain():
    wrong = mg.Elementwise("arcsine", lambda x: np.arcsin(x), lambda out, x: 1 / (1 - x * x), domain=(-1, 1))
    with pytest.raises(AssertionError, match="op 'arcsine'"):
        assert_gradients(wrong)


def test_no_verdict_fails_at_a_fixed_point():
    assert_gradients(mg.abs, 1.0)
    with pytest.raises(AssertionError, match="kink"):
        assert_gradients(mg.abs, 0.0)


@given(st.sampled_from([0.0, 1.0]))
def test_no_verdict_is_set_aside_in_a_search(x):
    assert_gradients(mg.abs, x)
    assert x == 1


def test_a_search_with_no_verdict_at_all_fails():
    with pytest.raises(AssertionError, match=r"(?s)No point gave a verdict.*rounding"):
        assert_gradients(lambda x: 1e20 + np.sin(x), st.sampled_from([1.0, 2.0]), np.cos)


@given(arrays((2, 2), 1e-12, 3e-12), inputs_of(mg.log1p), inputs_of(mg.maximum))
def test_strategies_keep_to_their_ranges(tiny, above_minus_one, apart):
    assert np.all((tiny >= 1e-12) & (tiny <= 3e-12))
    assert np.all(above_minus_one[0] > -1)
    assert np.all(apart[0] != apart[1])


def test_an_empty_range_is_refused():
    with pytest.raises(ValueError, match="low below high"):
        arrays(low=1, high=1)


def test_an_upstream_gradient_and_an_unfinished_one():
    x, upstream = np.array([0.3, 0.5]), np.array([2.0, -1])
    assert_gradients(np.sin, x, upstream * np.cos(x), upstream=upstream)
    with pytest.raises(TypeError, match="gradient is None"):
        assert_gradients(np.sin, x, None)
