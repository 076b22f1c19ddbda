"""Every op's first and second derivative against measured slopes, over generated shapes and values."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose
from programs import ACROSS_ROWS, SMOOTH_BINARY, SMOOTH_UNARY, WITHIN_ROWS, generators, programs

import minigraph as mg
from minigraph.core import walk
from minigraph.ops import BUILT_IN, Elementwise
from minigraph.testing import assert_gradients, inputs_of, shapes

fewer = settings(max_examples=settings.default.max_examples // 5)


def check(f, *args):
    """Move all the arguments along one random line, which tries every partial and every mixed one in a single check."""
    rng = np.random.default_rng(0)
    directions = [rng.uniform(0.5, 1.5, np.shape(x)) for x in args]

    def along(t):
        # The sine gives a linear op a second derivative to get wrong.
        return mg.sin(f(*(x + (t - 1) * direction for x, direction in zip(args, directions, strict=True))) / 4)

    if not agrees_at_one_step(along):
        assert_gradients(along, 1.0, order=2)


def agrees_at_one_step(f, step=2e-4):
    """Most derivatives match one stencil to 8 digits. Only the others need gradcheck's search over many steps."""

    def cost(t):
        entries = mg.reshape(f(t), -1)
        return entries @ np.cos(np.arange(len(entries)))

    both = mg.value_and_grad(cost)
    with warnings.catch_warnings(action="ignore"):
        samples = np.array([both(1 + k * step) for k in (-2, -1, 1, 2)])
        exact = mg.value_and_grad(mg.grad(cost))(1.0)
    measured = (8 * (samples[2] - samples[1]) - (samples[3] - samples[0])) / (12 * step)
    return np.isfinite(exact).all() and np.allclose(measured, exact, rtol=1e-8, atol=0)


ELEMENTWISE = [op for op in BUILT_IN.values() if isinstance(op, Elementwise) and any(op.rules)]
ELEMENTWISE.remove(BUILT_IN["change_in"])  # which is 0 with a slope of 1 on purpose. test_ties.py checks it


@pytest.mark.parametrize("op", ELEMENTWISE, ids=lambda op: op.name)
@fewer
@given(st.data())
def test_elementwise_op(op, data):
    drawn = data.draw(inputs_of(op))
    args = [x if partial else x > 0 for x, partial in zip(drawn, op.rules, strict=True)]  # the others are masks
    if op.name in ("masked", "kink_at", "tied_vectors"):  # their masks withhold a slope on purpose
        args[1] = np.full(args[0].shape, op.name == "masked")
    moving = [i for i, partial in enumerate(op.rules) if partial]
    check(
        lambda *xs: op(*(xs[moving.index(i)] if i in moving else x for i, x in enumerate(args))),
        *(args[i] for i in moving),
    )
    out = op(*args)
    for i in moving:
        assert_allclose((op.facts.shown or op.rules)[i](out, *args), op.rules[i](out, *args), rtol=1e-10)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "prod", "max", "min", "norm", "logsumexp", "softmax"])
@fewer
@given(shapes(), st.data(), generators)
def test_reduction(name, shape, data, rng):
    axis = data.draw(st.none() | hnp.valid_tuple_axes(len(shape)))
    options = {} if name == "softmax" else {"keepdims": data.draw(st.booleans())}
    x = rng.permutation(np.linspace(-1.3, 1.9, int(np.prod(shape)))).reshape(shape) + 0.05
    assume(name != "std" or np.all(np.std(x, axis) > 0))
    if reference := getattr(np, name, None):
        assert_allclose(getattr(mg, name)(mg.Node(x), axis, **options).value, reference(x, axis, **options), atol=1e-14)
    check(lambda t: getattr(mg, name)(t, axis=axis, **options), x)


@given(shapes(min_dims=1), st.data(), generators)
def test_indexing(shape, data, rng):
    arrays = hnp.integer_array_indices(shape, result_shape=hnp.array_shapes(max_dims=2, max_side=2))
    masks = hnp.arrays(bool, shape[: data.draw(st.integers(1, len(shape)))])
    mixed = arrays.map(lambda key: (key[0], slice(None), *key[2:])[: len(shape)])
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True) | arrays | masks | mixed)
    x = rng.normal(size=shape)
    assert np.array_equal(mg.Node(x)[key].value, x[key])
    assume(x[key].size)
    check(lambda t: t[key], x)


@fewer
@given(hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3), generators)
def test_matmul(drawn, rng):
    a, b = (rng.normal(size=shape) for shape in drawn.input_shapes)
    unused = rng.random(drawn.result_shape) < 0.4
    check(mg.matmul, a, b)
    check(lambda t: mg.where(unused, 0, (a * mg.sum(t)) @ t), b)


REARRANGEMENTS = {
    "transpose": lambda x: mg.transpose(x, np.roll(range(x.ndim), 1)),
    "reshape": lambda x: x.reshape(1, -1),
    "broadcast_to": lambda x: mg.broadcast_to(x[..., :1], (2, *x.shape)),
    "cumsum": lambda x: mg.cumsum(x, -1),
    "flat cumsum": mg.cumsum,
    "stack": lambda x: mg.stack([x, x * x, np.ones(x.shape)], -1),
    "concatenate": lambda x: mg.concatenate([x, x[..., :1] ** 2], -1),
    "outer": lambda x: mg.outer(x, x[0]),
}


@pytest.mark.parametrize("name", REARRANGEMENTS)
@fewer
@given(shapes(min_dims=1), generators)
def test_rearrangement(name, shape, rng):
    check(REARRANGEMENTS[name], rng.normal(size=shape))


@settings(max_examples=settings.default.max_examples // 2)
@given(programs(SMOOTH_UNARY | WITHIN_ROWS | ACROSS_ROWS, SMOOTH_BINARY), generators)
def test_random_composition(program, rng):
    check(program, rng.normal(size=(2, 3)))


@given(programs(SMOOTH_UNARY, SMOOTH_BINARY, max_steps=12), generators)
def test_single_numbers_agree_with_arrays(program, rng):
    x, y = rng.normal(size=2)
    on_numbers = mg.value_and_grad(program, (0, 1))(float(x), float(y))
    on_arrays = mg.value_and_grad(lambda a, b: program(a, b)[0], (0, 1))(np.array([x]), np.array([y]))
    assert_allclose(np.hstack([on_numbers[0], *on_numbers[1]]), np.hstack([on_arrays[0], *on_arrays[1]]), atol=1e-13)


@fewer
@given(programs(SMOOTH_UNARY | WITHIN_ROWS, SMOOTH_BINARY), generators)
def test_every_node_gets_the_gradient_of_the_graph_as_written(program, rng):
    root = mg.sum(program(mg.Node(rng.normal(size=(2, 2)))))
    root.backward()
    nodes = walk([root])

    def with_value(target, value):
        values = {}
        for node in nodes:
            computed = node.op(*(values[x] for x in node.inputs), **node.options) if is_plain(node) else node.value
            values[node] = value if node is target else computed
        return values[root]

    def is_plain(node):
        return node.op is not None

    for node in nodes:
        if node.grad is not None:
            direction = rng.uniform(0.5, 1.5, node.shape)
            slope = np.sum(node.grad * direction)
            assert_gradients(lambda t, x=node, v=direction: t + with_value(x, x.value + (t - 1) * v), 1.0, 1 + slope)
