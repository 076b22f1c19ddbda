"""Random programs in minigraph's ops, for property tests."""

import numpy as np
from hypothesis import strategies as st

import minigraph as mg

# Each is smooth and of moderate size on all of the reals, so any composition is too.
SMOOTH_UNARY = {
    "neg": mg.neg,
    "sin": mg.sin,
    "cos": mg.cos,
    "tanh": mg.tanh,
    "sigmoid": mg.sigmoid,
    "softplus": mg.softplus,
    "exp": lambda x: mg.exp(mg.sin(x)),
    "expm1": lambda x: mg.expm1(mg.tanh(x)),
    "log": lambda x: mg.log(1.5 + mg.cos(x)),
    "log1p": lambda x: mg.log1p(mg.square(x)),
    "sqrt": lambda x: mg.sqrt(1 + x * x),
    "square": lambda x: mg.tanh(x) ** 2,
    "power": lambda x: (2 + mg.sin(x)) ** 1.7,
    "typed sigmoid": lambda x: 1 / (1 + mg.exp(-x)),
    "log complement": lambda x: mg.log(1 - mg.sigmoid(x)),
    "scale": lambda x: 0.7 * x - 0.2,
}
SMOOTH_BINARY = {
    "add": mg.add,
    "sub": mg.sub,
    "mul": lambda a, b: mg.tanh(a) * b,
    "div": lambda a, b: a / (2 + mg.sin(b)),
    "logaddexp": mg.logaddexp,
    "log product": lambda a, b: mg.log(mg.sigmoid(a) * mg.exp(b)),
    "log mixture": lambda a, b: mg.log(0.3 * mg.sigmoid(a) + 0.7 * mg.sigmoid(b)),
    "power": lambda a, b: mg.sigmoid(a) ** mg.sigmoid(b),
}
KINKED_UNARY = {"abs": mg.abs, "relu": mg.relu, "clip": lambda x: mg.clip(x, -0.55, 0.45)}
KINKED_BINARY = {
    "maximum": mg.maximum,
    "minimum": mg.minimum,
    "where": lambda a, b: mg.where(a > 0.1234, b, a * b),
}
# These take a matrix and give one of the same shape.
WITHIN_ROWS = {
    "softmax": mg.softmax,
    "log softmax": lambda x: mg.log(mg.softmax(x)),
    "centre": lambda x: x - mg.mean(x, axis=1, keepdims=True),
    "logsumexp": lambda x: x - mg.logsumexp(x, axis=1)[:, None],
    "cumsum": lambda x: mg.cumsum(x, axis=1),
    "reverse": lambda x: x[:, ::-1],
    "rotate": lambda x: mg.concatenate([x[:, 1:], x[:, :1]], axis=1),
    "pick": lambda x: x[:, np.zeros(x.shape[1], int)],
    "prod": lambda x: x * mg.prod(mg.tanh(x), axis=1, keepdims=True),
    "norm": lambda x: x / mg.norm(2 + mg.sin(x), axis=1, keepdims=True),
    "mix": lambda x: x @ np.cos(np.arange(x.shape[1] ** 2.0)).reshape(x.shape[1], -1),
    "transpose": lambda x: mg.transpose(mg.sin(mg.transpose(x))),
}
ACROSS_ROWS = {
    "centre columns": lambda x: x - mg.sum(x, axis=0) / (1 + len(x)),
    "running total": lambda x: mg.cumsum(x, axis=0) / (1 + len(x)),
    "flip": lambda x: x[::-1],
    "gram": lambda x: x @ (mg.transpose(x) @ mg.tanh(x)) / (1 + x.size),
}


class Program:
    """Steps that each combine earlier results. It prints as its steps, so a failure can be read."""

    def __init__(self, steps):
        self.steps = steps

    def __call__(self, *inputs):
        results = list(inputs)
        for _, op, picks in self.steps:
            results.append(op(*(results[-1 - pick % len(results)] for pick in picks)))
        return results[-1]

    def __repr__(self):
        return f"Program({[(name, picks) for name, _, picks in self.steps]})"


def programs(unary, binary, max_steps=6):
    def steps(table, arity):
        picks = st.tuples(st.just(0), *[st.integers(0, 4)] * (arity - 1))
        return st.builds(lambda name, chosen: (name, table[name], chosen), st.sampled_from(list(table)), picks)

    return st.lists(steps(unary, 1) | steps(binary, 2), min_size=1, max_size=max_steps).map(Program)


generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
