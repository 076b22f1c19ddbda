"""Every op's first and second derivative against differences, over generated shapes and values."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose
from programs import ACROSS_ROWS, SMOOTH_BINARY, SMOOTH_UNARY, WITHIN_ROWS, generators, programs

import minigraph as mg
from minigraph.core.kinds import Elementwise
from minigraph.core.op import OPS

shapes = hnp.array_shapes(min_dims=0, max_dims=3, max_side=3)


def differences(f, x, h=1e-4):
    x = np.asarray(x)
    columns = []
    for step in h * np.eye(x.size).reshape(-1, *x.shape):
        columns.append((8 * (f(x + step) - f(x - step)) - (f(x + 2 * step) - f(x - 2 * step))) / (12 * h))
    return np.stack(columns, axis=-1).reshape(np.shape(columns[0]) + x.shape)


def check(f, x):
    def value(t):
        return f(mg.constant(t)).value

    weights = np.cos(np.arange(np.size(value(x)))).reshape(np.shape(value(x)))

    def scalar(t):
        return mg.sum(weights * mg.sin(f(t)))

    assert_allclose(mg.jacobian(f)(x), differences(value, x), rtol=1e-6, atol=1e-7)
    assert_allclose(mg.grad(scalar)(x), differences(lambda t: scalar(mg.constant(t)).value, x), rtol=1e-6, atol=1e-7)
    assert_allclose(mg.hessian(scalar)(x), differences(mg.grad(scalar), x), rtol=1e-5, atol=1e-6)


ELEMENTWISE = [op for op in OPS.values() if isinstance(op, Elementwise) and op.built_in and op.differentiable]


@pytest.mark.parametrize("op", [op for op in ELEMENTWISE if op.name != "float32"], ids=lambda op: op.name)
@given(st.data(), generators)
def test_elementwise_op(op, data, rng):
    drawn = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=len(op.partials), max_dims=2, max_side=3))
    args = [
        rng.uniform(-2, 2, shape) if partial else rng.random(shape) < 0.5
        for shape, partial in zip(drawn.input_shapes, op.partials, strict=True)
    ]
    if op.domain or op.name == "power":
        args[0] = (op.domain or (0,))[0] + 0.3 + np.abs(args[0])
    if op.name == "div":
        args[1] = args[1] + np.sign(args[1])
    if op.name in ("keep", "kinked"):
        args[1] = np.full(np.shape(args[0]), op.name == "keep")
    assume(not op.kink or np.all(np.abs(op.kink(*args)) > 1e-2))
    for i, partial in enumerate(op.partials):
        if partial:
            check(lambda x, i=i: op(*args[:i], x, *args[i + 1 :]), args[i])
            out = op(*args)
            assert_allclose(op.shown[i](out, *args), partial(out, *args), rtol=1e-10)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "prod", "max", "min", "norm", "logsumexp", "softmax"])
@given(shapes, st.data(), generators)
def test_reduction(name, shape, data, rng):
    axis = data.draw(st.none() | hnp.valid_tuple_axes(len(shape)))
    options = {} if name == "softmax" else {"keepdims": data.draw(st.booleans())}
    x = rng.permutation(np.linspace(-1.3, 1.9, int(np.prod(shape)))).reshape(shape) + 0.05
    assume(name != "std" or np.all(np.std(x, axis) > 0))
    if reference := getattr(np, name, None):
        assert_allclose(getattr(mg, name)(mg.Node(x), axis, **options).value, reference(x, axis, **options), atol=1e-14)
    check(lambda t: getattr(mg, name)(t, axis=axis, **options), x)


@given(hnp.array_shapes(max_dims=3, max_side=3), st.data(), generators)
def test_indexing(shape, data, rng):
    arrays = hnp.integer_array_indices(shape, result_shape=hnp.array_shapes(max_dims=2, max_side=2))
    masks = hnp.arrays(bool, shape[: data.draw(st.integers(1, len(shape)))])
    mixed = arrays.map(lambda key: (key[0], slice(None), *key[2:])[: len(shape)])
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True) | arrays | masks | mixed)
    x = rng.normal(size=shape)
    assert np.array_equal(mg.Node(x)[key].value, x[key])
    check(lambda t: t[key], x)


@given(hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3), generators)
def test_matmul(drawn, rng):
    a, b = (rng.normal(size=shape) for shape in drawn.input_shapes)
    unused = rng.random(drawn.result_shape) < 0.4
    check(lambda t: t @ b, a)
    check(lambda t: a @ t, b)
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
@given(hnp.array_shapes(max_dims=3, max_side=2), generators)
def test_rearrangement(name, shape, rng):
    check(REARRANGEMENTS[name], rng.normal(size=shape))


@given(programs(SMOOTH_UNARY | WITHIN_ROWS | ACROSS_ROWS, SMOOTH_BINARY), generators)
def test_random_composition(program, rng):
    check(program, rng.normal(size=(2, 3)))


@given(programs(SMOOTH_UNARY, SMOOTH_BINARY, max_steps=12), generators)
def test_single_numbers_agree_with_arrays(program, rng):
    x, y = rng.normal(size=2)
    on_numbers = mg.value_and_grad(program, (0, 1))(float(x), float(y))
    on_arrays = mg.value_and_grad(lambda a, b: program(a, b)[0], (0, 1))(np.array([x]), np.array([y]))
    assert_allclose(np.hstack([on_numbers[0], *on_numbers[1]]), np.hstack([on_arrays[0], *on_arrays[1]]), atol=1e-13)


@given(programs(SMOOTH_UNARY | WITHIN_ROWS, SMOOTH_BINARY), generators)
def test_every_node_gets_the_gradient_of_the_graph_as_written(program, rng):
    root = mg.sum(program(mg.Node(rng.normal(size=(2, 2)))))
    root.backward()
    nodes = mg.core.node.walk([root])

    def with_value(target, value):
        values = {}
        for node in nodes:
            computed = node.op(*(values[x] for x in node.inputs), **node.params) if is_plain(node) else node.value
            values[node] = value if node is target else computed
        return values[root]

    def is_plain(node):
        return node.op is not None

    for node in nodes:
        if node.grad is not None:
            want = differences(lambda t, node=node: with_value(node, t), node.value, h=1e-6)
            assert_allclose(node.grad, want, rtol=1e-5, atol=1e-6)
